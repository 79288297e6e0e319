package wire

import (
	"testing"
	"time"
)

func TestEachLatencyFallsWithinItsBucket(t *testing.T) {
	for d := time.Duration(0); d < 17*time.Second; d += 1 + d/50 {
		bucket := latencyBucket(d)
		if d >= LatencyBound(bucket) || bucket > 0 && d < LatencyBound(bucket-1) {
			t.Fatalf("%v is in the bucket that ends at %v", d, LatencyBound(bucket))
		}
	}
}

func TestLatencyQuantiles(t *testing.T) {
	var l Latencies
	if got := l.Quantile(0.5); got != 0 {
		t.Errorf("%v with no requests", got)
	}
	l.Counts[10], l.Counts[40] = 990, 10
	if l.Quantile(0.99) != LatencyBound(10) || l.Quantile(0.999) != LatencyBound(40) {
		t.Errorf("p99 %v, p99.9 %v", l.Quantile(0.99), l.Quantile(0.999))
	}
}
