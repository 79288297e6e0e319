package store

import (
	"context"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"time"
)

// A Codec turns values into bytes and back. Decode owns the slice it is given.
type Codec[V any] interface {
	Encode(value V) ([]byte, error)
	Decode(data []byte) (V, error)
}

// JSON is the Codec of [encoding/json], which clients in any language can read. It
// refuses a string that is not UTF-8, which that package would alter.
type JSON[V any] struct{}

var jsonOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false))

// Encode implements [Codec].
func (JSON[V]) Encode(value V) ([]byte, error) { return json.Marshal(value, jsonOptions) }

// Decode implements [Codec].
func (JSON[V]) Decode(data []byte) (value V, err error) {
	err = json.Unmarshal(data, &value, jsonOptions)
	return value, err
}

// Typed reads and writes a store's values as a Go type. Operations that need no
// value, such as Delete, are the store's own.
type Typed[V any] struct {
	store *Store
	codec Codec[V]
}

// NewTyped returns a view of s through codec. Many may share one store.
func NewTyped[V any](s *Store, codec Codec[V]) Typed[V] { return Typed[V]{s, codec} }

// Get decodes the result of [Store.Get].
func (t Typed[V]) Get(key string) (V, error) { return t.decode(t.store.Get(key)) }

// Set encodes value for [Store.Set].
func (t Typed[V]) Set(key string, value V, ttl time.Duration) error {
	data, err := t.codec.Encode(value)
	if err != nil {
		return err
	}
	return t.store.Set(key, data, ttl)
}

// GetOrLoad is [Store.GetOrLoad]. Each caller decodes a value of its own.
func (t Typed[V]) GetOrLoad(ctx context.Context, key string, ttl time.Duration, load func(context.Context) (V, error)) (V, error) {
	return t.decode(t.store.GetOrLoad(ctx, key, ttl, func(ctx context.Context) ([]byte, error) {
		return t.encode(load(ctx))
	}))
}

// Update is [Store.Update]. A missing key gives change the zero value.
func (t Typed[V]) Update(key string, ttl time.Duration, change func(value V, found bool) (V, error)) error {
	return t.store.Update(key, ttl, func(data []byte, found bool) (_ []byte, err error) {
		var value V
		if found {
			if value, err = t.codec.Decode(slices.Clone(data)); err != nil {
				return nil, err
			}
		}
		return t.encode(change(value, found))
	})
}

func (t Typed[V]) encode(value V, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return t.codec.Encode(value)
}

func (t Typed[V]) decode(data []byte, err error) (value V, _ error) {
	if err != nil {
		return value, err
	}
	return t.codec.Decode(data)
}
