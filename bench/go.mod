module github.com/tandemcache/tandem/bench

go 1.26.0

replace github.com/tandemcache/tandem => ../

require (
	github.com/alecthomas/kong v1.17.0
	golang.org/x/sys v0.50.0
)
