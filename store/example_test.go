//nolint:errcheck // Examples close things with a plain defer, as programs do.
package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/tandemcache/tandem/store"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	cache, err := store.Open(store.Options{MaxMemory: 64 << 20})
	check(err)
	defer cache.Close()

	check(cache.Set("greeting", []byte("hello"), time.Minute))
	value, err := cache.Get("greeting")
	fmt.Println(string(value), err)

	_, err = cache.Get("farewell")
	fmt.Println(errors.Is(err, store.ErrNotFound))
	// Output:
	// hello <nil>
	// true
}

func ExampleStore_GetMany() {
	cache, err := store.Open(store.Options{})
	check(err)
	defer cache.Close()

	check(cache.SetMany(
		store.Item{Key: "fr", Value: []byte("Paris")},
		store.Item{Key: "jp", Value: []byte("Tokyo"), TTL: time.Hour},
	))
	keys := []string{"fr", "de", "jp"}
	check(cache.GetMany(keys, func(i int, value []byte) { fmt.Println(keys[i], string(value)) }))
	// Output:
	// fr Paris
	// jp Tokyo
}

func ExampleStore_CompareAndSwap() {
	cache, err := store.Open(store.Options{})
	check(err)
	defer cache.Close()

	check(cache.Set("cart", []byte("tea"), time.Hour))
	item, err := cache.GetItem("cart")
	check(err)
	item.Value = append(item.Value, ",milk"...)
	fmt.Println(cache.CompareAndSwap(item))
	fmt.Println(cache.CompareAndSwap(item))
	// Output:
	// <nil>
	// value has changed since it was read
}

// A rate limit of two requests a minute.
func ExampleStore_Increment() {
	cache, err := store.Open(store.Options{})
	check(err)
	defer cache.Close()

	for range 3 {
		requests, err := cache.Increment("requests:ada", 1, time.Minute)
		check(err)
		fmt.Println("allowed:", requests <= 2)
	}
	// Output:
	// allowed: true
	// allowed: true
	// allowed: false
}

func ExampleTyped() {
	type User struct {
		Name   string
		Visits int
	}
	cache, err := store.Open(store.Options{})
	check(err)
	defer cache.Close()

	users := store.NewTyped(cache, store.JSON[User]{})
	for range 2 {
		user, err := users.GetOrLoad(context.Background(), "user:1", time.Hour, func(context.Context) (User, error) {
			fmt.Println("querying the database")
			return User{Name: "Ada"}, nil
		})
		fmt.Println(user.Name, err)
	}
	check(users.Set("user:2", User{Name: "Grace", Visits: 6}, time.Hour))
	check(users.Update("user:2", time.Hour, func(u User, _ bool) (User, error) {
		u.Visits++
		return u, nil
	}))
	fmt.Println(users.Get("user:2"))
	// Output:
	// querying the database
	// Ada <nil>
	// Ada <nil>
	// {Grace 7} <nil>
}

// A snapshot carries items to a second, independent store.
func ExampleStore_WriteSnapshot() {
	old, err := store.Open(store.Options{})
	check(err)
	defer old.Close()
	check(old.Set("page:/", []byte("home"), time.Hour))
	check(old.Set("page:/about", []byte("about"), time.Hour))

	var file bytes.Buffer
	check(old.WriteSnapshot(&file))

	fresh, err := store.Open(store.Options{})
	check(err)
	defer fresh.Close()
	check(fresh.ReadSnapshot(&file))
	fmt.Println(slices.Sorted(fresh.Keys("page:")))
	// Output: [page:/ page:/about]
}
