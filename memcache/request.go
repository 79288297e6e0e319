package memcache

import "github.com/tandemcache/tandem/store/engine"

// A dialect is one of the three protocols. It decides how a request is parsed
// and its reply is spelled, never what the request does.
type dialect uint8

const (
	dialectText dialect = iota
	dialectMeta
	dialectBinary
)

// An op is what a request does.
type op uint8

const (
	// These act on one key.
	opGet op = iota
	opStore
	opDelete
	opTouch
	opIncr
	opDecr
	opInspect

	opReject  // answer with the request's problem
	opEndList // end a get line that has no key left
	opNoop
	opVersion
	opQuit
	opFlush
	opDeletePrefix
	opStats
	opCrawler
	opMemLimit
	opVerbosity
	opShutdown
	opListMechanisms
	opLogin
)

func (o op) hasKey() bool { return o <= opInspect }

// A storeMode says what a store does about the item that is already there.
type storeMode uint8

const (
	modeSet storeMode = iota
	modeAdd
	modeReplace
	modeAppend
	modePrepend
)

// options are the switches of a request.
type options uint32

const (
	quiet       options = 1 << iota // leave out the replies that the dialect's quiet form leaves out
	withValue                       // meta: reply with the value
	withHistory                     // meta: reply with the item's past use
	withCAS                         // text: reply with the CAS token
	withKey                         // binary: reply with the key
	laterKey                        // text: not the first key of its line
	lastKey                         // text: END follows
	setsTTL                         // exptime applies to an item that exists
	vivify                          // create a missing item, with vivifyTTL
	recache                         // win an item that expires within recacheTTL
	compareCAS                      // act only if the item's token is cas
	invalidate                      // mark the item stale
	dropValue                       // delete the value and keep the item
	noBump                          // do not count as a use of the item
	base64Key                       // the key was sent in base64
	hangUp                          // close the connection after the reply
)

// A request is one parsed command of any dialect. A get line becomes one
// request for each of its keys. The slices alias the connection's input, or the
// batch for a decoded key, and are valid until the batch is refilled.
type request struct {
	op      op
	dialect dialect
	mode    storeMode
	// problem is why an opReject was refused. On an opStore it is errTooLarge
	// or statusOK: an oversized set still has to remove the old value.
	problem status
	options options
	flags   uint32

	// lineRest counts the bytes of a get line that follow this key.
	lineRest int32
	// discard counts the bytes after raw that belong to a refused request.
	discard int64

	raw   []byte // all the input that the request consumes
	key   []byte
	value []byte // without what is in draft
	draft *engine.Draft
	args  []byte // meta flags, or the arguments of a command without a key

	exptime, vivifyTTL, recacheTTL int64  // as sent: see deadline
	cas, newCAS                    uint64 // newCAS is 0 unless the client chose a token
	delta, initial                 uint64
}

func (r *request) has(o options) bool { return r.options&o != 0 }

func (r *request) valueLength() int { return r.draft.Len() + len(r.value) }

// reject turns r into a request that only answers with problem.
func (r *request) reject(problem status) {
	r.op, r.problem = opReject, problem
}

// abort is reject for input after which the stream cannot be followed.
func (r *request) abort(problem status) {
	r.reject(problem)
	r.options |= hangUp
}
