package monitor

import (
	"strconv"
	"strings"

	"github.com/tandemcache/tandem/internal/monitor/curve"
)

const (
	listLen    = 10  // of hot keys and of prefixes
	maxClients = 100 // addresses listed
	maxNameLen = 120 // bytes of a key that are shown
)

// OverviewPath is where an Overview is served, as JSON.
const OverviewPath = "/api/overview"

// Overview is what the dashboard and "tandem top" show. It holds no values, and
// its key names have been made Printable.
type Overview struct {
	Version       string
	UptimeSeconds int64
	Items         int64
	Connections   int64
	Now           Point   // the last second
	History       []Point // oldest first

	Curve  []curve.Prediction
	Advice string // the curve in a sentence

	// KeysHidden and ClientsHidden are set for a user who may not list them.
	KeysHidden, ClientsHidden bool
	HotKeys                   []HotKey
	Prefixes                  []Prefix
	MemcacheClients           []Client // busiest first
	MemcacheAddresses         int      // how many there are, listed or not

	Upstream *Upstream
	Cluster  *Cluster
}

// Point describes an interval. Its counts are per second.
type Point struct {
	Time                         int64 // of its end, in Unix seconds
	Used, Limit                  int64
	Hits, Misses                 float32
	Read, Written                float32 // bytes
	Evicted, Expired             float32
	RESP, Memcache               float32 // requests
	UpstreamHits, UpstreamMisses float32
	P50, P99, P999               float32 // latency in microseconds; 0 without traffic
}

// HotKey is a key that is read or written often.
type HotKey struct {
	Name      string
	DB        int
	PerSecond float64
}

// Prefix is the keys of a database that begin alike.
type Prefix struct {
	Name         string
	DB           int
	Items, Bytes int64
}

// Client is a host that has used the memcached port in the last hour.
type Client struct {
	Address     string
	Connections int // open now
	Requests    uint64
	IdleSeconds int64
}

// Upstream is the old fleet that misses are read from.
type Upstream struct {
	State, Reason                   string
	Reading                         bool
	Hits, Misses, Failures, Pending uint64
	Nodes                           []UpstreamNode
}

// UpstreamNode is one memcached of that fleet.
type UpstreamNode struct {
	Address string
	Problem string
}

// Cluster is the cluster as this node knows it.
type Cluster struct {
	Serving bool
	Nodes   []Node
	Moves   []Move
}

// Node is one member of the cluster.
type Node struct {
	Address, Role, Health string
	Self                  bool
	Slots                 int
	Ranges                [][2]int // first and last slot
}

// Move is a transfer of slots in progress.
type Move struct {
	From, To string
	Slots    int
}

// Printable escapes control characters, invisible characters and bytes that are
// not UTF-8, so that text can neither drive a terminal nor disguise itself.
// Text that it has already escaped is left as it is.
func Printable(text string) string {
	quoted := strconv.Quote(text)
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])
}

func shorten(name string) string {
	if len(name) > maxNameLen {
		return name[:maxNameLen] + "…"
	}
	return name
}
