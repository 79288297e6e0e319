// Package store is an in-process cache with a memory limit, TTLs and no load on
// the garbage collector. It is the store that the Tandem server runs on, so
// package server can open a running program's cache to redis-cli or any memcached
// client.
//
//	cache, err := store.Open(store.Options{MaxMemory: 512 << 20})
//	if err != nil {
//		return err
//	}
//	defer cache.Close()
//
//	err = cache.Set("greeting", []byte("hello"), time.Minute)
//	value, err := cache.Get("greeting") // or ErrNotFound
//
// # Writes
//
// A write that returns nil can be read at once: none is buffered or dropped.
// When the store is full it evicts the items least likely to be read again.
//
// A TTL of zero means no limit, and a negative one means already expired. TTLs
// are exact to a millisecond, and setting the system's clock does not move them.
//
// # Reads
//
// Values are bytes, kept outside the Go heap. [Store.Get] returns a copy,
// [Store.AppendValue] fills a buffer of yours, [Store.View] lends the stored
// bytes, and [Store.GetMany] is the fastest way to read many. [Store.GetOrLoad]
// fills a missing key from its source, and [Typed] adds a codec.
//
// # Sharing with a server
//
// A Store's methods work on what RESP calls database 0, the one that memcached
// clients see. Reading a hash, list or set that a RESP client put there gives
// [ErrWrongType]. Statistics and snapshots cover all databases.
package store
