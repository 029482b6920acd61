package steps

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

const (
	schedulingPath = "instance.scheduling"
	featuresPath   = "instance.advancedMachineFeatures"
)

func (e *Env) machine() []form.Item {
	return form.Of(
		e.machineTable("instance.machineType"),
		e.gpus("instance.guestAccelerators"),
		e.provisioning(),
		e.spotAdvice(),
		e.reservationsRemark(),
		fold("placement", "Reservations and sole-tenant nodes", e.reservation("instance.reservationAffinity"), e.affinities()),
		e.processor(),
	)
}

// gpus shows the first of a list of accelerators, since a VM has one type.
func (e *Env) gpus(list string, more ...form.Item) form.Item {
	first := plan.Item(list, 0)
	write := func(p *plan.Plan, path, gpu string) error {
		if gpu == "" {
			return unset(p, first)
		}
		return errors.Join(p.Set(path, gpu), setDefault(p, first+".acceleratorCount", "1"))
	}
	return section("GPUs", "Only N1 machines take added GPUs. The A and G series come with their own.",
		row(
			&form.Field{Path: first + ".acceleratorType", Label: "GPU type", Control: form.Select, Lookup: e.gpuTypes, Tried: true,
				As: form.Codec{Read: form.Short.Read, Write: write}},
			form.When(e.states(list), number(first+".acceleratorCount", "GPUs for each VM", "", "")),
		),
		form.When(e.states(list), more...),
	)
}

func (e *Env) provisioning() form.Item {
	const model = schedulingPath + ".provisioningModel"
	ending := oneOf(schedulingPath+".instanceTerminationAction", "When a VM is taken back or its time is up", "",
		option("STOP", "Stop it"), option("DELETE", "Delete it"))
	return section("Availability", "",
		&form.Field{Path: model, Label: "Provisioning model", Control: form.Cards, Tried: true,
			As: form.Codec{Read: func(p *plan.Plan, path string) string { return strings.TrimPrefix(p.Get(path), "STANDARD") }},
			Choices: []form.Choice{
				{Label: "Standard", About: "Runs until it is stopped, at the list price."},
				{Value: "SPOT", Label: "Spot", About: "Much cheaper, but Google may take it back with 30 seconds' notice."},
				{Value: "FLEX_START", Label: "Flex-start", About: "Waits for scarce capacity, then runs for up to seven days."},
				{Value: "RESERVATION_BOUND", Label: "Reservation-bound", About: "Runs for as long as a named reservation lasts."},
			}},
		fold(schedulingPath, "Time limit and maintenance",
			&form.Field{Path: schedulingPath + ".maxRunDuration", Label: "Time limit", Example: "4h", As: runDuration,
				Hint: "How long each VM may run, such as 90m or 4h."},
			ending,
			row(
				tried(oneOf(schedulingPath+".onHostMaintenance", "On host maintenance", "",
					option("MIGRATE", "Migrate the running VM"), option("TERMINATE", "Stop the VM"))),
				yesOrNo(schedulingPath+".automaticRestart", "Restart after a host failure", ""),
			),
			yesOrNo(schedulingPath+".preemptible", "Preemptible", "Without Spot, this is the older model that ends after 24 hours."),
		),
	)
}

// runDuration is Compute Engine's Duration, typed as 90m or 4h.
var runDuration = form.Codec{
	Read: func(p *plan.Plan, path string) string {
		seconds, err := strconv.ParseInt(p.Get(path+".seconds"), 10, 64)
		switch {
		case err != nil:
			return ""
		case seconds%3600 == 0:
			return fmt.Sprintf("%dh", seconds/3600)
		case seconds%60 == 0:
			return fmt.Sprintf("%dm", seconds/60)
		}
		return fmt.Sprintf("%ds", seconds)
	},
	Write: func(p *plan.Plan, path, text string) error {
		if text == "" {
			return p.Set(path, "")
		}
		limit, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
		if err != nil || limit%time.Second != 0 {
			return errors.New("give whole seconds, minutes or hours with their unit, such as 90m or 4h")
		}
		return p.Set(path, fmt.Sprintf(`{"seconds": "%d"}`, limit/time.Second))
	},
}

func (e *Env) reservation(reservationPath string) form.Item {
	const specific = "SPECIFIC_RESERVATION"
	consume := oneOf(reservationPath+".consumeReservationType", "Reservations", "",
		option("ANY_RESERVATION", "Use any that matches"), option(specific, "Use a named one"), option("NO_RESERVATION", "Use none"))
	names := words(reservationPath+".values", "Reservation name", "projects/PROJECT/reservations/NAME", "Give another project's by its link.")
	names.Control, names.Lookup = form.Select, e.namedReservations
	names.As.Write = func(p *plan.Plan, path, text string) error {
		if text == "" {
			return unset(p, path, reservationPath+".key")
		}
		return errors.Join(form.WordList.Write(p, path, text), setDefault(p, reservationPath+".key", "compute.googleapis.com/reservation-name"))
	}
	return together(consume, form.When(e.Plan.Get(consume.Path) == specific || e.states(names.Path), names))
}

func (e *Env) affinities() form.Item {
	const affinities = schedulingPath + ".nodeAffinities"
	return e.list(affinities, func(i int, path string) *form.Group {
		return card(path, fmt.Sprintf("Node affinity %d", i+1),
			code(path+".key", "Node label", ""),
			row(
				&form.Field{Path: path + ".operator", Label: "Operator", Control: form.Select,
					Choices: []form.Choice{option("IN", "Is one of"), option("NOT_IN", "Is none of")}},
				words(path+".values", "Values", "", ""),
			))
	}, adder(affinities, "Add a node affinity", `{"key": "compute.googleapis.com/node-group-name", "operator": "IN"}`))
}

func (e *Env) cpuPlatform(path string) *form.Field {
	return &form.Field{Path: path, Label: "Minimum CPU platform", Control: form.Select, Lookup: e.cpuPlatforms}
}

func (e *Env) processor() form.Item {
	return fold(featuresPath, "CPU platform and advanced features",
		e.cpuPlatform("instance.minCpuPlatform"),
		row(
			oneOf(featuresPath+".threadsPerCore", "Threads per core", "", option("1", "1"), option("2", "2")),
			number(featuresPath+".visibleCoreCount", "Visible cores", "", ""),
		),
		row(
			oneOf(featuresPath+".turboMode", "Turbo mode", "", option("ALL_CORE_MAX", "All cores at their maximum")),
			oneOf(featuresPath+".performanceMonitoringUnit", "Performance counters", "",
				option("ARCHITECTURAL", "Architectural"), option("STANDARD", "Standard"), option("ENHANCED", "Enhanced")),
		),
		tried(checkbox(featuresPath+".enableNestedVirtualization", "Nested virtualisation", "Lets each VM run VMs of its own.")),
		checkbox(featuresPath+".enableUefiNetworking", "UEFI networking", "Lets the firmware use the network, to boot from it."),
	)
}
