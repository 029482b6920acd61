package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

// warnOfScarceGPUs is for a rollout that stops or deletes a VM before it has another. Google holds no unreserved capacity for it.
func (d *designer) warnOfScarceGPUs() plan.Findings {
	r := d.r
	if r.Staged || r.Surge > 0 || r.Disruption == job.Refresh && !r.BootFirst {
		return nil
	}
	atRisk := func(vm fleet.VM) bool {
		old := d.Templates[vm.Intended().Template]
		return vm.Running() && hasGPUs(old, d.Group.MachineTypeOf(vm)) && (!namesReservation(old) || !namesReservation(d.Templates[d.To.Template]))
	}
	if !slices.ContainsFunc(d.off(d.To), atRisk) {
		return nil
	}
	return plan.Findings{{
		Rule: "rollout.gives-up-gpus", Severity: plan.Warning, Field: "instance.reservationAffinity",
		Message: fmt.Sprintf("Each VM gives up its GPUs before it has new ones, because %s. Unless a reservation holds them, another customer may take them, "+
			"and in a stock-out not even a rollback gets them back.", d.inPlaceReason()),
	}}
}

func hasGPUs(template *computepb.InstanceProperties, machine string) bool {
	machine = cmp.Or(machine, plan.ShortName(template.GetMachineType()))
	return len(template.GetGuestAccelerators()) > 0 || catalog.Lookup(machine).GPUs > 0
}

func namesReservation(template *computepb.InstanceProperties) bool {
	return template.GetReservationAffinity().GetConsumeReservationType() == "SPECIFIC_RESERVATION"
}
