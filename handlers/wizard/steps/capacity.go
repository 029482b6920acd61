package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

// nearReservations lists the project's reservations in the zones that the plan's VMs may use.
func (e *Env) nearReservations(ctx context.Context) ([]*computepb.Reservation, error) {
	all, err := e.Cloud.Reservations(ctx, e.Plan.Project)
	zones := e.Resolved.Zones()
	return slices.DeleteFunc(slices.Clone(all), func(reservation *computepb.Reservation) bool {
		zone := plan.ShortName(reservation.GetZone())
		elsewhere := e.Plan.Location != "" && plan.RegionOf(zone) != e.Plan.Region() || zones != nil && !slices.Contains(zones, zone)
		return elsewhere || reservation.GetSpecificReservation() == nil
	}), err
}

// slots says what a reservation holds, as in "1 of 4 n2-standard-4 free in us-central1-a".
func slots(reservation *computepb.Reservation) string {
	held := reservation.GetSpecificReservation()
	return fmt.Sprintf("%d of %d %s free in %s", max(0, held.GetCount()-held.GetInUseCount()), held.GetCount(),
		plan.ShortName(held.GetInstanceProperties().GetMachineType()), plan.ShortName(reservation.GetZone()))
}

// namedReservations offers those that a VM must name. Namesakes in several zones are one choice.
func (e *Env) namedReservations(ctx context.Context) ([]form.Choice, error) {
	reservations, err := e.nearReservations(ctx)
	choices := []form.Choice{{Label: "Choose one"}}
	for _, reservation := range reservations {
		switch last := len(choices) - 1; {
		case !reservation.GetSpecificReservationRequired():
		case choices[last].Value == reservation.GetName():
			choices[last].Label += ", " + slots(reservation)
		default:
			choices = append(choices, option(reservation.GetName(), reservation.GetName()+": "+slots(reservation)))
		}
	}
	return choices, err
}

// reservationsRemark shows the reservations before the user has thought of them, those for the chosen machine first.
func (e *Env) reservationsRemark() form.Item {
	const shown = 5
	return form.When(!e.Plan.Spot(), &form.Remark{Title: "Reservations here", Lookup: func(ctx context.Context) (lines []string) {
		reservations, _ := e.nearReservations(ctx) // Nothing depends on the list.
		machine := e.chosenMachine().Name
		var others []string
		for _, reservation := range reservations {
			line := reservation.GetName() + ": " + slots(reservation) + ", for any VM that matches."
			if reservation.GetSpecificReservationRequired() {
				line = reservation.GetName() + ": " + slots(reservation) + ", for VMs that name it."
			}
			if plan.ShortName(reservation.GetSpecificReservation().GetInstanceProperties().GetMachineType()) == machine {
				lines = append(lines, line)
			} else {
				others = append(others, line)
			}
		}
		if lines = append(lines, others...); len(lines) > shown {
			return append(lines[:shown], fmt.Sprintf("And %d more.", len(lines)-shown))
		}
		return lines
	}})
}

// spotAdvice says nothing where Google does not answer: the advice is a preview, and takes a permission of its own.
func (e *Env) spotAdvice() form.Item {
	return form.When(e.Plan.Spot() && !isPool(e.Plan), &form.Remark{Title: "Google's advice on Spot capacity", Lookup: func(ctx context.Context) []string {
		question := e.capacityQuestion()
		best, _ := e.Cloud.CapacityAdvice(ctx, e.Plan.Project, e.Plan.Region(), question)
		if best == nil {
			return nil
		}
		return adviceLines(int(question.GetSize()), best)
	}})
}

func (e *Env) capacityQuestion() *computepb.CapacityAdviceRequest {
	const mostMachines = 5
	p, vm := e.Resolved, e.Resolved.Properties(e.Facts)
	machines := plan.SelectedMachines(p.Group)
	if len(machines) == 0 {
		machines = []string{plan.ShortName(vm.GetMachineType())}
	}
	spread := &computepb.CapacityAdviceRequestDistributionPolicy{TargetShape: new(cmp.Or(p.Group.GetDistributionPolicy().GetTargetShape(), "EVEN"))}
	if spread.GetTargetShape() == "EVEN" { // Google does not advise on it, and this is the nearest.
		spread.TargetShape = new("BALANCED")
	}
	for _, zone := range p.Zones() {
		spread.Zones = append(spread.Zones, &computepb.CapacityAdviceRequestDistributionPolicyZoneConfiguration{Zone: new("zones/" + zone)})
	}
	return &computepb.CapacityAdviceRequest{
		Size: new(max(1, p.Group.GetTargetSize(), p.Autoscaling.GetMaxNumReplicas())), DistributionPolicy: spread,
		InstanceProperties: &computepb.CapacityAdviceRequestInstanceProperties{
			Scheduling: &computepb.CapacityAdviceRequestInstancePropertiesScheduling{ProvisioningModel: new("SPOT")},
		},
		InstanceFlexibilityPolicy: &computepb.CapacityAdviceRequestInstanceFlexibilityPolicy{
			InstanceSelections: map[string]*computepb.CapacityAdviceRequestInstanceFlexibilityPolicyInstanceSelection{
				"plan": {MachineTypes: machines[:min(len(machines), mostMachines)], GuestAccelerators: vm.GetGuestAccelerators()},
			},
		},
	}
}

// adviceLines reads the scores as Google's guide does: 0.7 and up is high, and 0.3 and below is low.
func adviceLines(size int, advice *computepb.CapacityAdviceResponseRecommendation) []string {
	score, chance := advice.GetScores().GetObtainability(), "middling"
	if score >= 0.7 {
		chance = "high"
	} else if score <= 0.3 {
		chance = "low"
	}
	lines := []string{fmt.Sprintf("The chance of getting %s now is %s (%.1f of 1). It is no guarantee.", plan.Count(size, "Spot VM"), chance, score)}
	if uptime, err := time.ParseDuration(advice.GetScores().GetEstimatedUptime()); err == nil {
		lines = append(lines, "Most should run for at least "+plan.FormatDuration(uptime)+" before Google takes them back.")
	}
	var shards []string
	for _, shard := range advice.GetShards() {
		shards = append(shards, fmt.Sprintf("%d × %s in %s", shard.GetInstanceCount(), plan.ShortName(shard.GetMachineType()), plan.ShortName(shard.GetZone())))
	}
	if len(shards) > 0 {
		lines = append(lines, "That is for "+strings.Join(shards, ", ")+".")
	}
	return lines
}

// queueing is for the VMs that a resize request can ask for.
func (e *Env) queueing() form.Item {
	const path = "group.instanceLifecyclePolicy.defaultActionOnFailure"
	return form.When(plan.MayBeQueued(e.Plan.Instance) || e.states(path), &form.Field{
		Path: path, Label: "Turn repairs off", Control: form.Checkbox, As: form.Flag("DO_NOTHING", ""), Tried: true,
		Hint: "Google then makes no VM again that fails. Resize requests, which queue for scarce VMs, need this.",
	})
}
