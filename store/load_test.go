package store_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tandemcache/tandem/store"
)

type loader = func(context.Context) ([]byte, error)

func constant(value string) loader {
	return func(context.Context) ([]byte, error) { return []byte(value), nil }
}

// gated returns value once release is closed, unless it is cancelled first.
func gated(value string, release <-chan struct{}) loader {
	return func(ctx context.Context) ([]byte, error) {
		select {
		case <-release:
			return []byte(value), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// ask starts a GetOrLoad of "k" and lets it block. The value or error text
// arrives on the channel.
func ask(ctx context.Context, s *store.Store, load loader) <-chan string {
	result := make(chan string, 1)
	go func() {
		value, err := s.GetOrLoad(ctx, "k", time.Minute, load)
		if err != nil {
			value = []byte(err.Error())
		}
		result <- string(value)
		clear(value) // which no other caller may notice
	}()
	synctest.Wait()
	return result
}

func gets(t *testing.T, result <-chan string, want string) {
	t.Helper()
	if got := <-result; !strings.HasPrefix(got, want) {
		t.Fatalf("GetOrLoad gave %q, want %q", got, want)
	}
}

func TestCallersShareOneLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, clock := open(t, store.Options{})
		release := make(chan struct{})
		results := []<-chan string{ask(t.Context(), s, gated("first", release))}
		for range 20 {
			results = append(results, ask(t.Context(), s, constant("other")))
		}
		close(release)
		for _, result := range results {
			gets(t, result, "first")
		}
		gets(t, ask(t.Context(), s, constant("other")), "first")
		clock.Advance(time.Minute)
		gets(t, ask(t.Context(), s, constant("second")), "second")
		if loads := s.Stats().Loads; loads != 2 {
			t.Errorf("%d loads", loads)
		}
	})
}

func TestAnOvertakenLoadIsNeitherStoredNorShared(t *testing.T) {
	for name, overtake := range map[string]func(*store.Store) error{
		"Delete":       func(s *store.Store) error { return second(s.Delete("k")) },
		"DeletePrefix": func(s *store.Store) error { return second(s.DeletePrefix("k")) },
		"Expire":       func(s *store.Store) error { _ = s.Expire("k", -1); return nil }, // it finds nothing
		"Replace":      func(s *store.Store) error { _ = s.Replace("k", nil, 0); return nil },
		"Clear":        (*store.Store).Clear,
		"Set":          func(s *store.Store) error { return s.Set("k", []byte("fresh"), 0) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, _ := open(t, store.Options{})
				releaseEarly, releaseLate := make(chan struct{}), make(chan struct{})
				early := ask(t.Context(), s, gated("stale", releaseEarly))
				is(t, overtake(s), nil)
				late := ask(t.Context(), s, gated("fresh", releaseLate))
				close(releaseEarly)
				gets(t, early, "stale")
				last := ask(t.Context(), s, constant("third"))
				close(releaseLate)
				gets(t, late, "fresh")
				gets(t, last, "fresh")
				holds(t, s, "k", "fresh")
			})
		})
	}
}

func TestALoadLastsAsLongAsAnyCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := open(t, store.Options{})
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		release := make(chan struct{})
		first, patient := ask(impatient, s, gated("v", release)), ask(t.Context(), s, constant("other"))
		gets(t, first, context.DeadlineExceeded.Error())
		close(release)
		gets(t, patient, "v")

		is(t, s.Clear(), nil)
		alone, leave := context.WithCancel(t.Context())
		cancelled := make(chan error)
		result := ask(alone, s, func(ctx context.Context) ([]byte, error) {
			<-ctx.Done()
			cancelled <- ctx.Err()
			return nil, ctx.Err()
		})
		leave()
		gets(t, result, context.Canceled.Error())
		gets(t, ask(t.Context(), s, constant("anew")), "anew")
		is(t, <-cancelled, context.Canceled)
	})
}

func TestFailedLoadsAreNotStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := open(t, store.Options{})
		for want, load := range map[string]loader{
			"no database":         func(context.Context) ([]byte, error) { return []byte("v"), errors.New("no database") },
			"load panicked: oops": func(context.Context) ([]byte, error) { panic("oops") },
			"load ended":          func(context.Context) ([]byte, error) { runtime.Goexit(); return nil, nil },
		} {
			gets(t, ask(t.Context(), s, load), want)
			lacks(t, s, "k")
		}
		waiting := ask(t.Context(), s, gated("v", nil))
		is(t, s.Close(), nil)
		gets(t, waiting, store.ErrClosed.Error())
	})
}
