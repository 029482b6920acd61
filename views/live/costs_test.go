package live

import (
	"strings"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/views"
)

func TestTheTotalLeavesOutOnlyAProjectThatWasNeverListed(t *testing.T) {
	for readAt, leftOut := range map[time.Time]bool{{}: true, time.Now().Add(-time.Hour): false} {
		projects := Projects{Statuses: []fleet.ProjectStatus{{Project: "shop", ReadAt: readAt}}, Stale: map[string]views.Problem{"shop": {}}}
		v := &Costs{listing: listing{Projects: projects}, sum: fleet.Total{Groups: 1}}
		if got := v.sentence(); strings.Contains(got, "left out") != leftOut {
			t.Errorf("of a project that was read at %v, the page says: %s", readAt, got)
		}
	}
}
