package embedded

import (
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/tandemcache/tandem/store/id"
)

// This test lives here to keep the driver out of the main module.
func TestMongoDBsDriverAgreesOnIDs(t *testing.T) {
	ours := id.NewGenerator(id.RandomMachine()).Next()
	parsed, err := bson.ObjectIDFromHex(ours.String())
	if err != nil || parsed != bson.ObjectID(ours) || !parsed.Timestamp().Equal(ours.Time()) {
		t.Errorf("%v was read as %v at %v: %v", ours, parsed, parsed.Timestamp(), err)
	}
	when := time.Date(2090, 1, 2, 3, 4, 5, 0, time.UTC)
	if theirs, err := id.Parse(bson.NewObjectIDFromTimestamp(when).Hex()); err != nil || !theirs.Time().Equal(when) {
		t.Errorf("the driver's ID has time %v: %v", theirs.Time(), err)
	}
}
