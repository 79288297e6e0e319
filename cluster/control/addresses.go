package control

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/tandemcache/tandem/cluster/topology"
)

const addressBookKey = "addresses"

// An addressBook says where the nodes are now. Raft's configuration keeps each
// one's first address, because Raft changes an address without the lock that its
// readers need. The book is stored apart from the log, which cannot be replayed
// until a majority has been reached.
type addressBook struct {
	Version   uint64
	Addresses map[topology.ID]string
}

func (p *Plane) loadAddresses() error {
	book := new(addressBook)
	p.book.Store(book)
	text, err := p.logs.Get([]byte(addressBookKey))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(text, book)
}

func (p *Plane) noteAddresses(state *topology.State) {
	old, book := p.book.Load(), &addressBook{state.Version, map[topology.ID]string{}}
	if state.Version <= old.Version {
		return
	}
	for i := range state.Nodes {
		book.Addresses[state.Nodes[i].ID] = state.Nodes[i].Bus()
	}
	if maps.Equal(book.Addresses, old.Addresses) {
		return
	}
	p.book.Store(book)
	text, err := json.Marshal(book)
	if err == nil {
		err = p.logs.Set([]byte(addressBookKey), text)
	}
	if err != nil {
		p.config.Log.Error("cannot store the addresses of the cluster's nodes", "error", err)
	}
}

// locate brings an address from Raft's configuration up to date.
func (p *Plane) locate(address raft.ServerAddress) raft.ServerAddress {
	id, _, _ := strings.Cut(string(address), "@")
	if now, known := p.book.Load().Addresses[topology.ID(id)]; known {
		return raftAddress(topology.ID(id), now)
	}
	return address
}
