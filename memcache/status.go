package memcache

import "github.com/tandemcache/tandem/internal/upstream"

// A status is how a request ended, before a dialect spells it.
type status uint8

const (
	statusOK status = iota
	statusNotStored
	statusExists
	statusNotFound

	// The rest are errors, which the text and meta dialects spell alike.
	errUnknownCommand
	errBadFormat
	errBadChunk
	errBadExptime
	errBadDelta
	errDeleteUsage
	errLineTooLong
	errNotNumeric
	errTooLarge
	errNoMemory
	errUnauthenticated
	errLoginFailed
	errLoginFormat
	errDenied
	errFlushDisabled
	errUpstream
	errClusterDown
	errOwnerLost
	errIncomplete
	errBadFlag
	errDuplicateFlag
	errBadOrDuplicateFlag
	errBadToken
	errBadKeyEncoding
	errBadModeLength
	errBadSetMode
	errBadCounterMode
	errBadInitial
	errBadMetaDelta
	errOpaqueTooLong
	errTooManyGetFlags
	errTooManyFlags
)

func (s status) isError() bool { return s >= errUnknownCommand }

// textLines holds each status as a text reply. The wording is memcached's,
// since client libraries match on it.
var textLines = [...]string{
	statusNotStored:       "NOT_STORED",
	statusExists:          "EXISTS",
	statusNotFound:        "NOT_FOUND",
	errUnknownCommand:     "ERROR",
	errBadFormat:          "CLIENT_ERROR bad command line format",
	errBadChunk:           "CLIENT_ERROR bad data chunk",
	errBadExptime:         "CLIENT_ERROR invalid exptime argument",
	errBadDelta:           "CLIENT_ERROR invalid numeric delta argument",
	errDeleteUsage:        "CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]",
	errLineTooLong:        "CLIENT_ERROR line too long",
	errNotNumeric:         "CLIENT_ERROR cannot increment or decrement non-numeric value",
	errTooLarge:           "SERVER_ERROR object too large for cache",
	errNoMemory:           "SERVER_ERROR out of memory storing object",
	errUnauthenticated:    "CLIENT_ERROR unauthenticated",
	errLoginFailed:        "CLIENT_ERROR authentication failure",
	errLoginFormat:        "CLIENT_ERROR bad authentication token format",
	errDenied:             "CLIENT_ERROR permission denied",
	errFlushDisabled:      "CLIENT_ERROR flush_all not allowed",
	errUpstream:           "SERVER_ERROR " + upstream.RefusalMessage,
	errClusterDown:        "SERVER_ERROR no node is serving this key",
	errOwnerLost:          "SERVER_ERROR lost the key's node, so the outcome is unknown",
	errIncomplete:         "SERVER_ERROR not every node was reached",
	errBadFlag:            "CLIENT_ERROR invalid flag",
	errDuplicateFlag:      "CLIENT_ERROR duplicate flag",
	errBadOrDuplicateFlag: "CLIENT_ERROR invalid or duplicate flag",
	errBadToken:           "CLIENT_ERROR bad token in command line format",
	errBadKeyEncoding:     "CLIENT_ERROR error decoding key",
	errBadModeLength:      "CLIENT_ERROR incorrect length for M token",
	errBadSetMode:         "CLIENT_ERROR invalid mode for ms M token",
	errBadCounterMode:     "CLIENT_ERROR invalid mode for ma M token",
	errBadInitial:         "CLIENT_ERROR invalid numeric initial value",
	errBadMetaDelta:       "CLIENT_ERROR invalid numeric delta value",
	errOpaqueTooLong:      "CLIENT_ERROR opaque token too long",
	errTooManyGetFlags:    "CLIENT_ERROR options flags are too long",
	errTooManyFlags:       "CLIENT_ERROR options flags too long",
}

// metaCodes holds the statuses that are not errors as meta return codes.
var metaCodes = [...]string{statusOK: "HD", statusNotStored: "NS", statusExists: "EX", statusNotFound: "NF"}

// binary returns the code and message of a binary response that failed with s.
func (s status) binary() (code uint16, message string) {
	switch s {
	case statusNotFound:
		return 0x01, "Not found"
	case statusExists:
		return 0x02, "Data exists for key."
	case errTooLarge:
		return 0x03, "Too large."
	case statusNotStored:
		return 0x05, "Not stored."
	case errNotNumeric:
		return 0x06, "Non-numeric server-side value for incr or decr"
	case errUnauthenticated, errLoginFailed, errLoginFormat, errDenied, errFlushDisabled:
		return 0x20, "Auth failure."
	case errUnknownCommand:
		return 0x81, "Unknown command"
	case errUpstream, errClusterDown, errOwnerLost, errIncomplete:
		return 0x86, "Temporary failure"
	case errNoMemory:
		return 0x82, "Out of memory allocating item"
	}
	return 0x04, "Invalid arguments"
}
