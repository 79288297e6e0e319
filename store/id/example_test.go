package id_test

import (
	"fmt"
	"log"

	"github.com/tandemcache/tandem/store/id"
)

func ExampleGenerator() {
	ids := id.NewGenerator(id.RandomMachine())
	first, second := ids.Next(), ids.Next()
	fmt.Println(first.String() < second.String())
	// Output: true
}

func ExampleParse() {
	order, err := id.Parse("6b49d200a1b2c3010200002a")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(order.Time(), order.Machine(), order.Process(), order.Counter())
	// Output: 2027-01-15 08:00:00 +0000 UTC a1b2c3 258 42
}
