package resp

import "github.com/tandemcache/tandem/store/engine"

// eventClass is a set of the classes in notify-keyspace-events.
type eventClass uint32

const (
	eventGeneric eventClass = 1 << iota
	eventString
	eventList
	eventSet
	eventHash
	eventSortedSet
	eventExpired
	eventEvicted
	eventKeyMiss
	eventNew
)

// notify announces what a command did to k, in the selected database.
func (c *conn) notify(class eventClass, event string, k engine.Key) {
	if eventClass(c.server.eventMask.Load())&class != 0 {
		c.publishEvent(class, event, k)
	}
}
