package resp

import (
	"errors"
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/internal/settings"
	"github.com/tandemcache/tandem/store/engine"
)

// notifier publishes the keyspace events that no RESP handler announces: those
// of expiry, eviction, new keys, and writes through other ports. It observes
// the engine only while some event is wanted.
type notifier struct {
	server    *Server
	selection string // as CONFIG GET shows it
	unobserve func()
}

// The rest of notify-keyspace-events. Nothing here raises the last two.
const (
	keyspaceChannels = eventTypeChanged << (1 + iota)
	keyEventChannels
	eventStream
	eventModule

	everyEvent = eventKeyMiss - 1 | eventStream | eventModule // "A"
)

// eventLetters is in the order in which Redis prints them.
const eventLetters = "Ag$lshzxetdnocKEm"

func eventsOfLetter(i int) eventClass {
	return [len(eventLetters)]eventClass{
		everyEvent, eventGeneric, eventString, eventList, eventSet, eventHash, eventSortedSet, eventExpired, eventEvicted,
		eventStream, eventModule, eventNew, eventOverwritten, eventTypeChanged, keyspaceChannels, keyEventChannels, eventKeyMiss,
	}[i]
}

func (n *notifier) setting() settings.Setting {
	return settings.Setting{
		Name: "notify-keyspace-events",
		Get:  func() string { return n.selection },
		Prepare: func(value string) (func(), error) {
			var wanted eventClass
			for _, letter := range value {
				i := strings.IndexRune(eventLetters, letter)
				if i < 0 {
					return nil, errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdnoc'.") //nolint:staticcheck // Redis's words.
				}
				wanted |= eventsOfLetter(i)
			}
			return func() { n.choose(wanted) }, nil
		},
	}
}

func (n *notifier) choose(wanted eventClass) {
	n.selection = ""
	for i, left := 0, wanted; i < len(eventLetters); i++ {
		if events := eventsOfLetter(i); left&events == events {
			n.selection, left = n.selection+eventLetters[i:i+1], left&^events
		}
	}
	if wanted&(keyspaceChannels|keyEventChannels) == 0 {
		wanted = 0
	}
	n.server.eventMask.Store(uint32(wanted))
	switch {
	case wanted != 0 && n.unobserve == nil:
		n.unobserve = n.server.engine.Observe(n)
	case wanted == 0 && n.unobserve != nil:
		n.unobserve()
		n.unobserve = nil
	}
}

// announce passes the messages of one event, if it is wanted, to send.
func (s *Server) announce(send func(message) int, class eventClass, event string, db int, key []byte) {
	wanted := eventClass(s.eventMask.Load())
	if wanted&class == 0 {
		return
	}
	if wanted&keyspaceChannels != 0 {
		send(message{channel: append(channelPrefix("__keyspace@", db, len(key)), key...), payload: []byte(event)})
	}
	if wanted&keyEventChannels != 0 {
		send(message{channel: append(channelPrefix("__keyevent@", db, len(event)), event...), payload: key})
	}
}

// channelPrefix begins the name of a channel, with room for so many more bytes.
func channelPrefix(family string, db, room int) []byte {
	name := append(make([]byte, 0, len(family)+len("15__:")+room), family...)
	return append(strconv.AppendInt(name, int64(db), 10), "__:"...)
}

// publishEvent adds to the event of a command that has replaced a whole value
// the events that say so, before or after it as in Redis.
func (c *conn) publishEvent(class eventClass, event string, k engine.Key) {
	c.announcePending()
	if event == "set" || event != "restore" && strings.HasSuffix(event, "store") {
		c.server.announceOverwrite(c.send, c.lastWrite())
	}
	c.server.announce(c.send, class, event, c.tx.DB(), k.Name)
	if event == "restore" || event == "rename_to" || event == "copy_to" {
		c.server.announceOverwrite(c.send, c.lastWrite())
	}
}

// lastWrite returns nil if the write was made before events were turned on.
func (c *conn) lastWrite() *engine.Change {
	changes := c.tx.Pending()
	for i := len(changes) - 1; i >= 0; i-- {
		if changes[i].Event == engine.Written {
			return &changes[i]
		}
	}
	return nil
}

func (s *Server) announceOverwrite(send func(message) int, write *engine.Change) {
	if write == nil || write.Created {
		return
	}
	if s.announce(send, eventOverwritten, "overwritten", write.DB, write.Key.Name); write.Retyped {
		s.announce(send, eventTypeChanged, "type_changed", write.DB, write.Key.Name)
	}
}

// announcePending keeps events in order: "expired" and "new" come before the
// "set" that caused them, though the engine reports them only at the end.
func (c *conn) announcePending() {
	if c.server.eventMask.Load() != 0 {
		c.server.announceChanges(c.send, c.tx, c.tx.Pending())
	}
}

// Committed implements engine.Observer.
func (n *notifier) Committed(tx *engine.Tx, changes []engine.Change) {
	n.server.announceChanges(n.server.deliver, tx, changes)
}

func (s *Server) announceChanges(send func(message) int, tx *engine.Tx, changes []engine.Change) {
	first := len(changes)
	for first > 0 && !changes[first-1].Announced {
		first--
	}
	for i := first; i < len(changes); i++ {
		change := &changes[i]
		change.Announced = true
		if change.Created {
			s.announce(send, eventNew, "new", change.DB, change.Key.Name)
		}
		class, event := describeChange(tx, change)
		if class != 0 && change.Event == engine.Written {
			s.announceOverwrite(send, change)
		}
		s.announce(send, class, event, change.DB, change.Key.Name)
		if change.Emptied && tx.Origin.Source == engine.SourceRESP { // a deletion that the handler knows nothing of
			s.announce(send, eventGeneric, "del", change.DB, change.Key.Name)
		}
	}
}

// describeChange returns no class for a change that is not the notifier's to announce.
func describeChange(tx *engine.Tx, change *engine.Change) (eventClass, string) {
	switch event := change.Event; {
	case event == engine.Expired:
		return eventExpired, "expired"
	case event == engine.PartsExpired:
		return eventHash, "hexpired"
	case event == engine.Evicted:
		return eventEvicted, "evicted"
	case tx.Origin.Source == engine.SourceRESP:
	case event == engine.Deleted:
		return eventGeneric, "del"
	case event == engine.Written || event == engine.Touched && change.Retimed:
		tx.Select(change.DB)
		it, ok := tx.Peek(change.Key)
		switch {
		case event == engine.Written && (!ok || it.Kind() == engine.KindString):
			return eventString, "set"
		case event == engine.Written:
			return eventGeneric, "restore"
		case ok && it.Deadline() == engine.Never:
			return eventGeneric, "persist"
		}
		return eventGeneric, "expire"
	}
	return 0, ""
}
