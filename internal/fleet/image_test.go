package fleet_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"drover/internal/fleet"
	"drover/internal/sandbox"
)

// images describes the list once it has been read anew. A star marks a group that is stuck.
func (w *world) images() string {
	w.Helper()
	pass(time.Minute)
	status := w.Images(w.Context(), sandbox.Project)
	w.must(status.Err)
	var lines []string
	for _, image := range fleet.MergeImages(status.Value.Items) {
		words := []string{fmt.Sprintf("%s %s>%s", image.Link.Name, image.State(), image.Newest.GetName())}
		for _, user := range image.Users {
			words = append(words, fmt.Sprintf("%s:%d", user.Group.Name, user.VMs))
		}
		lines = append(lines, strings.Join(words, " ")+strings.Repeat("*", len(image.Stuck())))
	}
	return strings.Join(lines, "; ")
}

func TestImagesGoByBootDisks(t *testing.T) {
	inWorld(t, func(w *world) {
		want := func(when, want string) {
			w.Helper()
			if got := w.images(); got != want {
				w.Errorf("%s:\n got %s\nwant %s", when, got, want)
			}
		}
		const family = "projects/demo-project/global/images/family/base"
		w.must(w.cloud.AddImage("base-1", "base", sandbox.Sound))
		w.add(sandbox.GroupSpec{Size: 2, Image: family})
		w.add(sandbox.GroupSpec{Name: "pinned", Size: 1, Image: "base-1"})
		w.add(sandbox.GroupSpec{Name: "empty", Image: family})
		want("at first", "base-1 current>base-1 empty:0 pinned:1 web:2")

		w.must(w.cloud.AddImage("base-2", "base", sandbox.Sound))
		w.resize("3")
		want("with a family that mixes a group", "base-1 behind>base-2 pinned:1 web:2; base-2 current>base-2 empty:0 web:1")

		w.must(w.cloud.Do(http.MethodPost, "global/images/base-1/deprecate", `{"state": "DEPRECATED"}`))
		want("deprecated", "base-1 deprecated>base-2 pinned:1 web:2; base-2 current>base-2 empty:0 web:1")
		w.must(w.cloud.Do(http.MethodPost, "global/images/base-1/deprecate", `{"state": "OBSOLETE"}`))
		want("obsolete", "base-1 obsolete>base-2 pinned:1 web:2*; base-2 current>base-2 empty:0 web:1")

		w.must(w.cloud.DeleteImage("base-1"))
		want("deleted", "base-1 gone> pinned:1*;  gone>base-2 web:2; base-2 current>base-2 empty:0 web:1")

		w.must(w.cloud.Do(http.MethodPost, "global/images/base-2/deprecate", `{"state": "DEPRECATED"}`))
		want("with nothing left of the family", "base-1 gone> pinned:1*;  gone> web:2; family/base gone> empty:0 web:0**; base-2 deprecated> web:1")
	})
}

func TestAnImageThatMayNotBeReadIsUnknownRatherThanGone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		w.must(w.cloud.Inject(sandbox.MissingPermission("compute.images.get")))
		if got := w.images(); got != "app-v1 unknown> web:2" {
			t.Errorf("the list is %q", got)
		}
	})
}

func TestViewersShareOneReadOfImages(t *testing.T) {
	inWorld(t, func(w *world) {
		w.add(sandbox.GroupSpec{Size: 2})
		calls := w.count("", func() {
			for range 90 {
				w.Images(w.Context(), sandbox.Project)
				pass(100 * time.Millisecond)
			}
		})
		if calls != 5 {
			t.Errorf("nine seconds of viewing took %d calls, want four lists and one image", calls)
		}
	})
}
