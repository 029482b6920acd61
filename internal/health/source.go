package health

import (
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// Silence is how long Google may take to start a new health check.
const Silence = 10 * time.Minute

// AutohealingName is the name of a group's own check as a source.
const AutohealingName = "the autohealing check"

// Source is what one judge of health says of a group's VMs.
type Source struct {
	// Name stands in a sentence: "backend service front".
	Name string
	// Service is set for a backend service.
	Service plan.Link
	// Verdicts are by VM name.
	Verdicts map[string]Report
	// Err is why the source could not be read.
	Err error
}

// Silent reports whether the source was read and has nothing to say of any VM, as a new check has not.
func (s Source) Silent() bool { return s.Err == nil && len(s.Verdicts) == 0 }

// Speaks reports whether the source was read and has something to say.
func (s Source) Speaks() bool { return s.Err == nil && len(s.Verdicts) > 0 }

// Doubt is a clause that says why a source does not speak. A backend service is silent while its check starts, and for
// good while no forwarding rule reaches it.
func (s Source) Doubt() string {
	switch {
	case s.Err != nil:
		return fmt.Sprintf("%s cannot be read: %v", s.Name, s.Err)
	case s.Service.IsZero():
		return s.Name + " has not started"
	default:
		return s.Name + " reports nothing"
	}
}

func (s Source) on(vm string) Report {
	verdict, judged := s.Verdicts[vm]
	switch {
	case !s.Speaks():
		return Report{State: Unknown, Why: s.Doubt()}
	case judged:
		return verdict
	default:
		return Report{State: Unknown, Why: s.Name + " has not judged it"}
	}
}

// add keeps a verdict unless the source has given the VM a worse one.
func (s Source) add(vm string, verdict Report) {
	if verdict.State > s.Verdicts[vm].State {
		s.Verdicts[vm] = verdict
	}
}

// Autohealing returns what a group's own check says of its members.
func Autohealing(members []*computepb.ManagedInstance) Source {
	source := Source{Name: AutohealingName, Verdicts: map[string]Report{}}
	for _, member := range members {
		for _, check := range member.GetInstanceHealth() {
			switch name, state := plan.ShortName(member.GetInstance()), check.GetDetailedHealthState(); state {
			case "HEALTHY":
				source.add(name, Report{State: Healthy})
			case "UNHEALTHY", "TIMEOUT", "DRAINING":
				source.add(name, Report{State: Unhealthy, Why: source.Name + " says " + state})
			}
		}
	}
	return source
}

// Balancer returns what a backend service or a target pool says, or that it could not be read.
func Balancer(name string, statuses []*computepb.HealthStatus, err error) Source {
	source := Source{Name: name, Verdicts: map[string]Report{}, Err: err}
	for _, status := range statuses {
		switch vm := plan.ShortName(status.GetInstance()); status.GetHealthState() {
		case "HEALTHY":
			source.add(vm, Report{State: Healthy})
		case "UNHEALTHY":
			source.add(vm, Report{State: Unhealthy, Why: name + " reports it unhealthy"})
		}
	}
	return source
}

// BackendService is Balancer for a backend service.
func BackendService(service plan.Link, statuses []*computepb.HealthStatus, err error) Source {
	source := Balancer("backend service "+service.Name, statuses, err)
	source.Service = service
	return source
}

// Tally counts the VMs that some of the sources pass and none fails, and those that any fails.
func Tally(sources []Source) (healthy, unhealthy int) {
	passes := map[string]bool{}
	for _, source := range sources {
		for vm, verdict := range source.Verdicts {
			_, judged := passes[vm]
			if verdict.State == Unhealthy || verdict.State == Healthy && !judged {
				passes[vm] = verdict.State == Healthy
			}
		}
	}
	for _, passed := range passes {
		if passed {
			healthy++
		}
	}
	return healthy, len(passes) - healthy
}

// Speaking leaves out the silent sources, unless there are no others.
func Speaking(sources []Source) []Source {
	if speaking := slices.DeleteFunc(slices.Clone(sources), Source.Silent); len(speaking) > 0 {
		return speaking
	}
	return sources
}

// Names lists the sources' names.
func Names(sources []Source) (names []string) {
	for _, source := range sources {
		names = append(names, source.Name)
	}
	return names
}
