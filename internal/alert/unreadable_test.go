package alert

import (
	"errors"
	"testing"
	"time"

	"drover/db"
)

func TestListsThatFailNowAndThenAreNoAlert(t *testing.T) {
	for name, set := range map[string]func(w *world, failing bool){
		"project": func(w *world, failing bool) { w.setBlind(map[bool]error{true: errors.New("no answer")}[failing]) },
		"zone":    func(w *world, failing bool) { w.leaveOut(map[bool][]string{true: {"zones/us-central1-a"}}[failing]...) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.mend(web)
				w.start(0)
				for range 4 {
					set(w, true)
					w.hears(15 * time.Second)
					set(w, false)
					w.hears(100 * time.Second)
				}
				alerts, err := w.store.Alerts(w.Context(), db.Groups{Projects: []string{web.Project}}, time.Time{})
				if w.must(err); len(alerts) > 0 {
					w.Fatalf("the alerts are %+v", alerts)
				}
			})
		})
	}
}
