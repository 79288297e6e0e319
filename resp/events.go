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
	eventOverwritten
	eventTypeChanged
)

// notify announces what a command did to k, in the selected database.
func (c *conn) notify(class eventClass, event string, k engine.Key) {
	if eventClass(c.server.eventMask.Load())&(class|eventOverwritten|eventTypeChanged) != 0 {
		c.publishEvent(class, event, k)
	}
}

// notifyIn is notify for a key of any database.
func (c *conn) notifyIn(db int, class eventClass, event string, k engine.Key) {
	selected := c.db
	c.useDatabase(db)
	c.notify(class, event, k)
	c.useDatabase(selected)
}

// notifyReplaced is for RENAME, COPY and RESTORE. To Redis their key is new even
// if it replaced another, which to the engine it is not.
func (c *conn) notifyReplaced(replaced bool, db int, k engine.Key) {
	if replaced {
		c.notifyIn(db, eventNew, "new", k)
	}
}
