package fleet

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"time"

	"drover/internal/gcp"
	"drover/internal/plan"
)

// Kind is a cause of trouble. The words are part of the JSON API.
type Kind string

// The kinds of problem.
const (
	StockOut        Kind = "stock-out"
	UnsupportedZone Kind = "unsupported-zone"
	Quota           Kind = "quota"
	SubnetFull      Kind = "subnet-full"
	Permission      Kind = "permission"
	MissingImage    Kind = "missing-image"
	Missing         Kind = "missing-resource"
	Policy          Kind = "organisation-policy"
	DiskHeld        Kind = "disk-held"
	Refused         Kind = "refused" // any other error of Google's
	Preempted       Kind = "preempted"
	RepairLoop      Kind = "repair-loop"
	Unhealthy       Kind = "unhealthy"
	NotServing      Kind = "not-serving"
	Autoscaling     Kind = "autoscaler"
	Stalled         Kind = "stalled"
)

// Problem is one reason why a group is not as it should be.
type Problem struct {
	Kind Kind
	// Code is Google's word for the fault, and Message its own sentence. Either may be empty.
	Code, Message string
	// Title names the problem in a few words. Cause explains it, and Next says what to do. None of the three holds a count
	// or a time, so a problem that goes on keeps its words.
	Title, Cause, Next string
	// Command, if there is one, does what Next says or shows more.
	Command string
	// Remedies are the changes that Drover can make to end a stock-out, the likeliest first.
	Remedies []Remedy
	VMs      []plan.Link
	// First and Last are when the problem was met, where that is known.
	First, Last time.Time
}

// String gives the problem as one line of a log.
func (p Problem) String() string {
	if p.Code == "" {
		return p.Cause + " " + p.Next
	}
	return p.Code + ": " + p.Cause + " " + p.Next
}

// errorLife is how long an entry of Google's error list can count as current. A group that is still failing retries,
// and so lists the error again, well within it.
const errorLife = 20 * time.Minute

// Problems diagnoses the group as of the reading's time. Errors that Google listed before since are left out, and so
// are those that the group has got over.
func (g *Group) Problems(since time.Time) []Problem {
	var problems []Problem
	explained := map[[2]string]Problem{} // a large group repeats one error for every VM
	failures := g.failures(since)
	shortage := g.shortageOf(failures)
	for _, failure := range failures {
		gist := [2]string{failure.code + failure.vm.Location + failure.template.Name, failure.gist()}
		problem, ok := explained[gist]
		if !ok {
			problem = g.explain(failure, shortage)
			explained[gist] = problem
		}
		i := slices.IndexFunc(problems, func(p Problem) bool { return p.Kind == problem.Kind && p.Cause == problem.Cause })
		if i < 0 {
			i, problems = len(problems), append(problems, problem)
		}
		problems[i].add(failure.vm, failure.time)
	}
	problems = append(problems, g.unreportedProblems(since, len(problems) > 0)...)
	for i := range problems {
		slices.SortFunc(problems[i].VMs, func(a, b plan.Link) int { return cmp.Compare(a.Name, b.Name) })
		problems[i].VMs = slices.Compact(problems[i].VMs)
	}
	return problems
}

func (p *Problem) add(vm plan.Link, at time.Time) {
	if !vm.IsZero() {
		p.VMs = append(p.VMs, vm)
	}
	if !at.IsZero() && (p.First.IsZero() || at.Before(p.First)) {
		p.First = at
	}
	if at.After(p.Last) {
		p.Last = at
	}
}

// failure is one of Google's errors, from whichever list.
type failure struct {
	code, message string
	vm            plan.Link
	// template is the one that Google was making the VM from, or zero if it does not say.
	template plan.Link
	// time is zero for a VM's last attempt, which Google does not date.
	time time.Time
	// roomy are the zones in which Google says that it has room.
	roomy []string
}

var aboutInstance = regexp.MustCompile(`^Instance '[^']*' [a-z ]+ failed: `)

// gist is the message without the VM's name, which Google puts in front.
func (f failure) gist() string { return aboutInstance.ReplaceAllString(f.message, "") }

// failures gathers the errors that are current.
func (g *Group) failures(since time.Time) []failure {
	var all []failure
	lastTried := g.lastTried()
	short := len(g.VMs) < int(g.Manager.GetTargetSize())
	for _, vm := range g.VMs {
		short = short || vm.GetInstanceStatus() == "" && !vm.Leaving()
		// A last attempt may outlive the retry that worked, and the template that it was made with.
		if vm.Idle() || vm.Running() && !vm.Leaving() {
			continue
		}
		for _, item := range vm.Failures() {
			template := vm.Intended().Template
			if tried := lastTried[vm.Link.Name]; tried.IsZero() || template.IsZero() || tried == template {
				all = append(all, failure{code: item.GetCode(), message: item.GetMessage(), vm: vm.Link, template: template, roomy: zonesWithRoom(item)})
			}
		}
	}
	if bulk := g.Manager.GetStatus().GetBulkInstanceOperation(); bulk.GetInProgress() {
		for _, item := range bulk.GetLastProgressCheck().GetError().GetErrors() {
			all = append(all, failure{code: item.GetCode(), message: item.GetMessage(), time: gcp.Time(bulk.GetLastProgressCheck().GetTimestamp())})
		}
	}
	return append(all, g.listedFailures(since, short)...)
}

// listedFailures gathers the current entries of Google's error list. short is set if the group lacks VMs.
func (g *Group) listedFailures(since time.Time, short bool) []failure {
	var all []failure
	inUse := map[plan.Link]bool{}
	for _, version := range g.Versions() {
		inUse[version.Template] = true
	}
	wanted := maps.Clone(inUse)
	for _, vm := range g.VMs { // a rollout that waits for a new VM may have given the group its old template back
		if vm.GetCurrentAction() == "CREATING" {
			inUse[vm.Intended().Template] = true
		}
	}
	for _, item := range g.Errors {
		at, details := gcp.Time(item.GetTimestamp()), item.GetInstanceActionDetails()
		link, template := plan.LinkOf(details.GetInstance()), plan.LinkOf(details.GetVersion().GetInstanceTemplate())
		// Google's timestamps stop at the millisecond.
		if at.Before(since.Truncate(time.Millisecond)) || g.now().Sub(at) > errorLife ||
			!template.IsZero() && !inUse[template] {
			continue
		}
		current := short && !at.Before(g.StableAt)
		if vm, ok := g.VM(link.Name); ok {
			elsewhere := !template.IsZero() && !vm.Leaving() && vm.Intended().Template != template
			failedUpdate := elsewhere && wanted[template]
			current = failedUpdate || !elsewhere && !vm.Idle() && (!vm.Running() || vm.Leaving()) && !at.Before(g.StableAt) && !made(vm)
		}
		if current {
			all = append(all, failure{code: item.GetError().GetCode(), message: item.GetError().GetMessage(), vm: link, template: template, time: at})
		}
	}
	return all
}

// lastTried returns, by VM name, the template of the newest error that Google lists.
func (g *Group) lastTried() map[string]plan.Link {
	templates, times := map[string]plan.Link{}, map[string]time.Time{}
	for _, item := range g.Errors {
		details, at := item.GetInstanceActionDetails(), gcp.Time(item.GetTimestamp())
		if name := plan.ShortName(details.GetInstance()); at.After(times[name]) {
			templates[name], times[name] = plan.LinkOf(details.GetVersion().GetInstanceTemplate()), at
		}
	}
	return templates
}

// made reports whether a VM that is being created has got past the point where creation fails.
func made(vm VM) bool {
	return vm.GetInstanceStatus() == "STAGING" && len(vm.Failures()) == 0
}
