//nolint:errcheck // Examples close things with a plain defer, as programs do.
package server_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tandemcache/tandem/server"
	"github.com/tandemcache/tandem/store"
)

// A program opens its own cache to Redis clients.
func Example() {
	cache, err := store.Open(store.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer cache.Close()

	srv, err := server.New(cache, server.Config{RESP: server.TCP("127.0.0.1:0")})
	if err != nil {
		log.Fatal(err)
	}
	go srv.Serve()
	defer srv.Shutdown(context.Background())

	if err := cache.Set("greeting", []byte("hello"), time.Hour); err != nil {
		log.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: srv.RESPAddrs()[0].String()})
	defer client.Close()
	fmt.Println(client.Get(context.Background(), "greeting").Result())
	// Output: hello <nil>
}
