package upstream

import (
	"errors"
	"strings"

	"github.com/tandemcache/tandem/internal/placement"
	"github.com/tandemcache/tandem/internal/settings"
)

// Settings returns the bridge's CONFIG parameters.
func (b *Bridge) Settings() []settings.Setting {
	reading := settings.Bool("upstream-read-through", b.Reading, b.SetReading)
	parse := reading.Prepare
	reading.Prepare = func(value string) (func(), error) {
		if !b.Active() && strings.EqualFold(value, "yes") {
			return nil, errors.New("no upstream is set")
		}
		return parse(value)
	}
	return []settings.Setting{reading, {
		Name: "upstream",
		Get:  func() string { nodes, _ := b.Fleet(); return strings.Join(nodes, ",") },
		Prepare: func(value string) (func(), error) {
			nodes := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
			return b.prepare(func(_ []string, hash string) ([]string, string) { return nodes, hash })
		},
	}, {
		Name: "upstream-hash",
		Get:  func() string { _, hash := b.Fleet(); return hash },
		Prepare: func(value string) (func(), error) {
			return b.prepare(func(nodes []string, _ string) ([]string, string) { return nodes, value })
		},
	}}
}

// prepare edits the fleet twice, since one CONFIG SET may change both halves.
func (b *Bridge) prepare(edit func([]string, string) ([]string, string)) (func(), error) {
	nodes, hash := edit(b.Fleet())
	if _, err := placement.New(hash, nodes); err != nil {
		return nil, err
	}
	return func() {
		nodes, hash := edit(b.Fleet())
		if err := b.attach(nodes, hash, true); err != nil {
			b.log.Error("upstream was left as it was", "error", err)
		}
	}, nil
}
