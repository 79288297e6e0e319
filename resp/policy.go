package resp

import "github.com/tandemcache/tandem/store/engine"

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
