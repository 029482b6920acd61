package demo

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/googleapis/gax-go/v2"

	"drover/internal/sandbox"
)

// The balanced group falls ill soon after every start, once the watcher has seen it well, and again every hour.
const (
	wellAtFirst = 15 * time.Second
	illFor      = 2 * time.Minute
	wellFor     = time.Hour - illFor
)

// checkout has no autohealing, so only its load balancer knows when it is ill.
var checkout = sandbox.GroupSpec{Name: "checkout", Size: 4, MachineType: "e2-medium", Labels: map[string]string{"team": "shop"}, Age: 12 * day}

// afflict has most of the balanced group's VMs stop answering from time to time, until ctx ends.
func (w *World) afflict(ctx context.Context) {
	well := wellAtFirst
	for w.keepCheckout(ctx, true, well) && w.keepCheckout(ctx, false, illFor) {
		well = wellFor
	}
}

// keepCheckout makes the group well or ill for a time. It reports false if ctx has ended.
func (w *World) keepCheckout(ctx context.Context, well bool, length time.Duration) bool {
	group, err := w.sandbox.Snapshot(checkout.Name)
	for i, vm := range group.VMs {
		err = errors.Join(err, w.sandbox.SetHealth(vm.Name, well || i == 0 && len(group.VMs) > 1))
	}
	if err != nil { // a visitor may have deleted the group, or be replacing its VMs
		slog.DebugContext(ctx, "cannot change the health of the demo's balanced group", "error", err)
	}
	return gax.Sleep(ctx, length) == nil
}
