package provision

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"drover/internal/sandbox"
	"drover/provision/lookup"
	"drover/provision/request"
)

func TestPlanThatIsSavedWhileItsFamilyCannotBeReadIsPinnedWhenApplied(t *testing.T) {
	inWorld(t, func(w *world) {
		w.publish("base-1", sandbox.Sound)
		w.wire.breakWith(func(call sent) fault {
			if strings.Contains(call.path, "images/family") {
				return refuseCall
			}
			return ""
		})
		_, err := w.Submit(w.ctx, owner, request.Save{Change: request.Change{Plan: onBase("stg-a")}}, request.Consent{})
		w.ok(err)
		_, err = w.applyChange(request.Change{Plan: onBase("stg-a")}, request.Consent{})
		w.want(err != nil, "a group was made from a family that could not be read")
		w.wire.breakWith(nil)
		time.Sleep(time.Minute)
		w.apply(onBase("stg-a"))
		w.wantImage("base-1", "stg-a")
	})
}

type hanging struct{}

func (hanging) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestApplyAsksAHangingGoogleNothingBeyondItsLookUps(t *testing.T) {
	inWorld(t, func(w *world) {
		w.wire.next = hanging{}
		began := time.Now()
		_, err := w.applyChange(request.Change{Plan: webPlan()}, request.Consent{})
		w.want(errors.Is(err, lookup.ErrUnanswered) && time.Since(began) <= 15*time.Second, "after %s it says %v", time.Since(began), err)
	})
}

func TestSaveAndApplyDoNotWaitForAGoogleThatIsKnownToHang(t *testing.T) {
	inWorld(t, func(w *world) {
		w.wire.next = hanging{}
		must(w.Check(lookup.Within(w.ctx, time.Second), owner, webPlan()))
		began, change := time.Now(), request.Change{Plan: webPlan()}
		must(w.Submit(w.ctx, owner, request.Save{Change: change}, request.Consent{}))
		_, err := w.applyChange(change, request.Consent{})
		w.want(errors.Is(err, lookup.ErrUnanswered) && time.Since(began) < 5*time.Second, "after %s it says %v", time.Since(began), err)
	})
}
