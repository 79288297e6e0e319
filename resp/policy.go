package resp

import (
	"maps"
	"slices"

	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/store/engine"
)

// EvictionPolicies maps Redis's names for eviction policies to the engine's. The
// part of a name that says which keys may go is kept to; the engine has one way
// of choosing among them.
func EvictionPolicies() map[string]engine.Policy {
	policies := map[string]engine.Policy{"noeviction": engine.EvictNothing, "volatile-ttl": engine.EvictSoonest}
	for _, method := range []string{"lru", "lfu", "lrm", "random"} {
		policies["allkeys-"+method] = engine.EvictAny
		policies["volatile-"+method] = engine.EvictExpiring
	}
	return policies
}

// policyName returns the name last set, unless the engine has been given
// another policy since.
func (s *Server) policyName() string {
	policy := s.engine.Policy()
	if name := s.chosenPolicy.Load(); name != nil && EvictionPolicies()[*name] == policy {
		return *name
	}
	return [...]string{
		engine.EvictAny: "allkeys-lfu", engine.EvictExpiring: "volatile-lfu",
		engine.EvictSoonest: "volatile-ttl", engine.EvictNothing: "noeviction",
	}[policy]
}

func (s *Server) policySetting() settings.Setting {
	policies := EvictionPolicies()
	return settings.Choice("maxmemory-policy", slices.Sorted(maps.Keys(policies)), s.policyName, func(name string) {
		s.chosenPolicy.Store(&name)
		s.engine.SetPolicy(policies[name])
	})
}
