package cluster

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/tandemcache/tandem/cluster/slot"
	"github.com/tandemcache/tandem/cluster/topology"
)

const (
	stateDir     = "cluster"
	identityFile = "node.json"
	// format is the version of all that stateDir holds: this file, and the
	// commands and states in Raft's log and snapshots.
	format = 1
)

// An identity is what a node remembers of itself between runs.
type identity struct {
	Format   int
	Cluster  string
	Node     topology.ID
	Founder  bool
	Admitted bool   // it has been a member
	Boot     uint64 // of the latest run
	Kept     kept   `json:",omitzero"`
}

// kept describes the data that a clean stop left in the restart snapshot.
type kept struct {
	Boot    uint64
	Lineage uint64
	Primary topology.ID `json:",omitzero"`
	Slots   slot.Set
	Stale   slot.Set
	StaleAt uint64 `json:",omitzero"`
}

// HasState reports whether dir belongs to a node of a cluster.
func HasState(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, stateDir, identityFile))
	return err == nil
}

// loadIdentity makes up a node with no cluster if dir has none.
func loadIdentity(dir string) (identity, error) {
	path := filepath.Join(dir, identityFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return identity{Format: format, Node: topology.ID(randomHex(20))}, nil
	} else if err != nil {
		return identity{}, err
	}
	var id identity
	switch err := json.Unmarshal(text, &id); {
	case id.Format != format && id.Format != 0:
		return id, fmt.Errorf("%s has format %d, and this build reads format %d", path, id.Format, format)
	case err != nil:
		return id, fmt.Errorf("%s is damaged: %w", path, err)
	case id.Format == 0 || id.Cluster == "" || id.Node == "":
		return id, fmt.Errorf("%s is damaged: it lacks its format, cluster or node", path)
	}
	return id, nil
}

func (id *identity) save(dir string) error {
	text, err := json.MarshalIndent(id, "", "\t")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, identityFile), append(text, '\n'), 0o600, renameio.WithTempDir(dir))
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // never fails
	return hex.EncodeToString(random)
}
