package store_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/tandemcache/tandem/store"
)

func TestJSONReturnsAValueAsItWasOrRefusesIt(t *testing.T) {
	type record struct {
		Name string
		Raw  []byte
		Tags []string
		Age  time.Duration
	}
	var codec store.JSON[record]
	want := record{Name: "żółw <b>", Raw: []byte{0xff, 0}, Age: time.Hour}
	data, err := codec.Encode(want)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := codec.Decode(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s decodes to %+v, %v", data, got, err)
	}
	if data, err := codec.Encode(record{Name: "\xff"}); err == nil {
		t.Errorf("a string that is not UTF-8 became %s", data)
	}
	if got, err := codec.Decode([]byte("{\"Name\":\"\xff\"}")); err == nil {
		t.Errorf("a string that is not UTF-8 became %q", got.Name)
	}
}
