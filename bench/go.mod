module github.com/tandemcache/tandem/bench

go 1.27

replace github.com/tandemcache/tandem => ../

require (
	github.com/VictoriaMetrics/fastcache v1.13.3
	github.com/alecthomas/kong v1.17.0
	github.com/dgraph-io/ristretto/v2 v2.4.2
	github.com/maypok86/otter/v2 v2.4.0
	github.com/tandemcache/tandem v0.0.0
	go.mongodb.org/mongo-driver/v2 v2.11.0
	golang.org/x/sys v0.51.0
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/dustin/go-humanize v1.1.0 // indirect
	github.com/golang/snappy v1.0.0 // indirect
)
