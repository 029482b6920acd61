package fleet

import (
	"maps"
	"testing"
	"time"
)

func TestAPlaceIsUnreadSinceTheFirstListThatLackedIt(t *testing.T) {
	first, second := time.Unix(100, 0), time.Unix(200, 0)
	var status ProjectStatus
	status.UnreadSince = status.unread([]string{"", "zones/us-central1-a"}, first)
	got := status.unread([]string{"zones/us-central1-a", "regions/us-east1"}, second)
	if want := (map[string]time.Time{"us-central1-a": first, "us-east1": second}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
