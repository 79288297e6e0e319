// Package engine is the keyspace behind package store and the network
// frontends. Programs that embed a cache want package store; this package is
// the lower, sharper layer that the frontends need: explicit locks, views into
// the arena, rollback and change feeds.
//
// # Structure
//
// Memory is an arena of 32 KiB pages outside the Go heap. A key's hash picks a
// shard, which is a lock. Each shard has one space per database, and a space
// owns three sorts of page: index pages (index.go), log pages to which items
// are appended (log.go), and chain pages that hold the bulk of large values
// (value.go). Log pages of all spaces wait in two store-wide queues, from whose
// heads they are reclaimed (reclaim.go), and in one timing wheel (expire.go).
//
// # Transactions
//
// All access goes through a [Tx]: lock the shards of some keys, work on those
// keys, unlock. Nothing is evicted or moved between Lock and Unlock. A write
// may overdraw the limit, and Unlock pays it back.
//
// # Lock order
//
// Shards in ascending order, then any one of: a shard's watch table, the pool.
package engine
