package tracking

import (
	"bytes"
	"maps"
	"slices"

	"github.com/tandemcache/tandem/store/engine"
)

// broadcasts finds the clients that follow a prefix of a key, with one look-up
// for each length of prefix in use.
type broadcasts struct {
	clients map[string][]*Client
	lengths map[int]int // how many prefixes have each length
}

func (b *broadcasts) add(c *Client) {
	if b.clients == nil {
		b.clients, b.lengths = map[string][]*Client{}, map[int]int{}
	}
	for _, prefix := range c.Prefixes {
		b.clients[prefix] = append(b.clients[prefix], c)
		b.lengths[len(prefix)]++
	}
}

func (b *broadcasts) remove(c *Client) {
	for _, prefix := range c.Prefixes {
		b.clients[prefix] = slices.DeleteFunc(b.clients[prefix], func(other *Client) bool { return other == c })
		if len(b.clients[prefix]) == 0 {
			delete(b.clients, prefix)
		}
		if b.lengths[len(prefix)]--; b.lengths[len(prefix)] == 0 {
			delete(b.lengths, len(prefix))
		}
	}
}

// announce sends each client one message for each of its prefixes that changed.
func (b *broadcasts) announce(tx *engine.Tx, changes []engine.Change) {
	if len(b.clients) == 0 {
		return
	}
	matches := map[string][]*engine.Change{}
	for i := range changes {
		key := changes[i].Key.Name
		for length := range b.lengths {
			if length <= len(key) && alters(&changes[i]) && b.clients[string(key[:length])] != nil {
				matches[string(key[:length])] = append(matches[string(key[:length])], &changes[i])
			}
		}
	}
	var keys [][]byte
	for _, prefix := range slices.Sorted(maps.Keys(matches)) {
		matched := matches[prefix]
		slices.SortFunc(matched, func(a, b *engine.Change) int { return bytes.Compare(a.Key.Name, b.Key.Name) })
		for _, c := range b.clients[prefix] {
			keys = keys[:0]
			for _, change := range matched {
				if !c.NoLoop || writerOf(tx, change) != c.ID {
					keys = append(keys, change.Key.Name)
				}
			}
			if len(keys) > 0 {
				c.Invalidate(slices.CompactFunc(keys, bytes.Equal))
			}
		}
	}
}
