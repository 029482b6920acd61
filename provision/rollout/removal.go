package rollout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
)

// remover is a removal during one decision.
type remover struct {
	taker
	r *job.Removal
}

func removerOf(r *job.Removal, now time.Time) *remover {
	return &remover{r: r, taker: taker{Guard: &r.Guard, Taking: &r.Taking, Observation: Observation{Now: now}}}
}

// Remove moves a removal on, given a fresh view.
func Remove(r *job.Removal, view Observation) Decision {
	m := removerOf(r, view.Now)
	m.see(view, nil, false)
	m.snapshots = r.SnapshotFirst
	if m.Began.Sub(m.SeenAt) > blindGap { // time in which Drover did not look does not count against the deadline
		m.Since = m.Now
	}
	m.markSeen()
	m.recordProgress()
	if m.r.Result == "" && !m.tellReleased() {
		m.advance()
	}
	if m.r.Result != "" && !m.tellReleased() {
		m.End, m.Outcome = m.r.Result, m.r.Reason
	}
	return m.Decision
}

// Abandon has a removal end with the VMs as they are, once the drain hook has heard of those that it was asked about.
func Abandon(r *job.Removal, result job.State, reason string, now time.Time) {
	if r.Result == "" {
		removerOf(r, now).abandon(result, reason)
	}
}

// RemovalAnswered tells a removal what its drain hook said.
func RemovalAnswered(r *job.Removal, call HookCall, answer Answer, now time.Time) Decision {
	m := removerOf(r, now)
	if trouble := m.hear(call, answer, true); trouble != "" {
		m.abandon(job.Failed, trouble)
	}
	return m.Decision
}

func (m *remover) abandon(result job.State, reason string) {
	m.r.Result, m.r.Reason = result, reason
	m.releaseAll()
}

// memberRecords is the form of a removal's patch to the ledger.
type memberRecords struct {
	Size    *int                       `json:"targetSize,omitempty"`
	Members map[string]json.RawMessage `json:"perInstanceConfigs,omitempty"`
}

// recordProgress gives the ledger its part of the step's records as soon as a VM has gone or has its new settings. So
// either revision can be applied after a step that ends half way.
func (m *remover) recordProgress() {
	var all memberRecords
	if json.Unmarshal(m.r.Records, &all) != nil || !m.complete() {
		return
	}
	done, before := memberRecords{Members: map[string]json.RawMessage{}}, len(m.r.Started)
	if all.Size != nil {
		done.Size = &m.size
	}
	for _, link := range m.r.VMs {
		_, present := m.find(link)
		through := m.r.Verb == job.DeleteInstances && !present || m.r.Verb == job.ApplyUpdates && m.progressOf(link.Name) >= applying
		if through && !slices.Contains(m.r.Started, link) {
			m.r.Started = append(m.r.Started, link)
			if patch, named := all.Members[link.Name]; named {
				done.Members[link.Name] = patch
			}
		}
	}
	shrunk := m.r.VMs == nil && slices.ContainsFunc(m.Taken, func(taken job.Taken) bool {
		_, present := m.find(taken.VM)
		return !present
	})
	if shrunk || len(m.r.Started) > before {
		m.Records, _ = json.Marshal(done) // its parts are JSON already
	}
}

func (m *remover) advance() {
	if m.r.Verb == job.ApplyUpdates && m.memberObstacle() != "" {
		m.abandon(job.Failed, m.memberObstacle())
		return
	}
	left, toGo := m.left()
	m.Status = fmt.Sprintf("%s to go", vms(toGo))
	if m.HeldBack != "" {
		m.Status += ". " + m.HeldBack
	} else if m.complete() {
		m.take(m.next(left), job.Taken{Verb: m.r.Verb}, m.floor())
	}
	acted := m.proceed(m.floor())
	for _, taken := range m.Taken {
		if !taken.SentAt.IsZero() && m.r.Verb == job.RecreateInstances && !slices.Contains(m.r.Started, taken.VM) {
			m.r.Started = append(m.r.Started, taken.VM)
		}
	}
	_, toGo = m.left()
	switch {
	case acted:
	case m.soaking() && (toGo > 0 || m.r.Soaks):
		m.Since, m.Status = m.Now, "Soaking for "+span(m.Soak)
	case toGo == 0 && len(m.Taken) == 0 && (m.leaving == 0 || !m.seesVMsGo()):
		m.End, m.Outcome, m.Records = job.Succeeded, "Done.", m.r.Records
	case m.overdue():
		m.abandon(job.Failed, fmt.Sprintf("It has not moved for %s, with %s untouched. %s", span(m.Deadline), vms(len(left)), cmp.Or(m.HeldBack, m.obstacle())))
	}
}

// seesVMsGo reports whether the step lasts until the VMs that it has taken have left the group. A later step may change
// the stateful policy, which decides the fate of a member's disks for as long as it is there.
func (m *remover) seesVMsGo() bool {
	return m.r.Empties || m.r.Verb == job.AbandonInstances || m.Stateful && m.r.Verb == job.DeleteInstances
}

// left returns the VMs that have yet to be taken, and how many the removal has yet to start on or see gone.
func (m *remover) left() (left []fleet.VM, toGo int) {
	if m.r.VMs == nil {
		toGo = max(0, m.size-m.r.Size)
		return m.untaken(m.leastMissed(m.members, toGo, m.shrinkRank)), toGo
	}
	for _, link := range m.r.VMs {
		through := slices.Contains(m.r.Started, link) || m.r.Verb == job.ApplyUpdates && m.progressOf(link.Name) >= applying
		if vm, found := m.find(link); found && !through {
			left = append(left, vm)
		}
	}
	if m.Stateful { // in the order that the preview gave
		return m.untaken(append(where(left, down), where(left, notDown)...)), len(left)
	}
	return m.untaken(m.leastMissed(left, len(left), m.shrinkRank)), len(left)
}

// next returns what to take now: a batch once the last is through, and VMs that are down whenever that is safe.
func (m *remover) next(left []fleet.VM) []fleet.VM {
	if ailing := where(left, down); returns(m.r.Verb) && len(ailing) > 0 {
		return ailing
	}
	if len(m.Taken) > 0 || m.soaking() {
		return nil
	}
	return left[:min(len(left), m.Batch)]
}

// returns reports whether a VM that a removal takes comes back.
func returns(verb job.Verb) bool { return verb == job.RecreateInstances || verb == job.ApplyUpdates }

// floor counts a VM of unknown health unless it must stand in for one that is recreated.
func (m *remover) floor() floor {
	if returns(m.r.Verb) {
		return floor{m.r.Floor, proven}
	}
	return floor{m.r.Floor, notDown}
}

// shrinkRank orders VMs by how little they would be missed: those that are down, then those on an older version.
func (h groupVMs) shrinkRank(vm fleet.VM) int {
	switch {
	case down(vm):
		return 0
	case !vm.Serving():
		return 1
	case !slices.Contains(Versions(h.manager), vm.Intended()):
		return 2
	default:
		return 3
	}
}

// RemovalRequest is all that a removal is designed from.
type RemovalRequest struct {
	Group *fleet.Group
	// Verb is one of a job.Removal's. VMs names them, or else Size is what a deletion leaves.
	Verb job.Verb
	VMs  []fleet.VM
	Size int
	// Options have every default filled in.
	Options plan.Rollout
	// Members has the changes that ApplyUpdates makes. Named is set if the plan names members.
	Members map[string]job.MemberChange
	Named   bool
}

// DesignRemoval draws up a removal, and returns the VMs that it would take as things stand. The findings say why it
// cannot be done.
func DesignRemoval(request RemovalRequest) (*job.Removal, []fleet.VM, *job.Impact, plan.Findings) {
	h := vmsOf(request.Group, nil)
	r := &job.Removal{Guard: h.guard(request.Group.Link, request.Options), Verb: request.Verb, Size: request.Size}
	r.Members, r.Stateful = request.Members, r.Stateful || request.Named || request.Members != nil
	chosen := request.VMs
	if chosen == nil {
		chosen = h.leastMissed(h.members, h.size-request.Size, h.shrinkRank)
	}
	if request.VMs != nil || r.Stateful && len(chosen) == h.size-request.Size { // consent is to the loss of these very members' data
		for _, vm := range chosen {
			r.VMs = append(r.VMs, vm.Link)
		}
	}
	cost := len(where(chosen, fleet.VM.Serving))
	impact := &job.Impact{Disruption: job.Deleted, Size: h.size, Serving: r.Serving, Moves: len(chosen), Gates: gatesOf(request.Group)}
	r.Batch = maxPerCall
	switch r.Verb {
	case job.RecreateInstances:
		r.Batch, impact.Disruption = max(1, h.size/10), job.Replace
	case job.ApplyUpdates, job.AbandonInstances:
		impact.Disruption = job.Untouched
	default:
	}
	if r.Stateful || r.DrainHook != "" {
		r.Batch = 1
	}
	for _, change := range r.Members {
		impact.Disruption = Worse(impact.Disruption, change.Disruption)
	}
	if returns(r.Verb) {
		cost = min(cost, r.Batch)
	}
	r.Floor = max(0, r.Serving-cost)
	impact.FewestIfWell, impact.Summary = r.Floor, removalSummary(r, len(chosen), len(where(chosen, fleet.VM.Serving)))
	return r, chosen, impact, h.removalRefusals(r, chosen, impact)
}

func removalSummary(r *job.Removal, chosen, serving int) string {
	done := "deleted"
	if r.Verb == job.AbandonInstances {
		done = "taken out of the group"
	}
	summary := fmt.Sprintf("%s %s, of which %d serve now", vms(chosen), done, serving)
	switch {
	case r.Verb == job.RecreateInstances:
		summary = fmt.Sprintf("%s recreated, %s, each once the last serves again", vms(chosen), pace(r.Batch))
	case r.Verb == job.ApplyUpdates && chosen == 1:
		summary = "1 member changed, and no other touched"
	case r.Verb == job.ApplyUpdates:
		summary = fmt.Sprintf("%d members changed, each once the last has served for %s", chosen, span(r.Soak))
	case r.Batch == 1 && chosen > 1:
		summary += "; " + pace(1)
	}
	if r.DrainHook != "" {
		summary += "; hook " + r.DrainHook + " drains each first"
	}
	return summary + "."
}

// removalRefusals refuses what would cost a quorum, or have Google take VMs that nobody has drained. Without a drain hook,
// the VMs that Google takes lower the impact's floor.
func (h groupVMs) removalRefusals(r *job.Removal, chosen []fleet.VM, impact *job.Impact) (findings plan.Findings) {
	refuse := func(rule, format string, args ...any) {
		findings = append(findings, plan.Finding{Rule: rule, Severity: plan.Error, Field: "vms", Message: fmt.Sprintf(format, args...)})
	}
	taken := map[plan.Link]bool{}
	for _, vm := range chosen {
		taken[vm.Link] = true
	}
	staying := where(h.members, func(vm fleet.VM) bool { return !taken[vm.Link] })
	if ailing := where(staying, down); r.Stateful && len(ailing) > 0 && slices.ContainsFunc(chosen, notDown) {
		refuse("action.quorum", "%s is down (%s), so taking a member that serves could cost the quorum. Recreate or delete %[1]s first.",
			ailing[0].Link.Name, ailing[0].Report.Why)
	}
	moves := h.byZone(staying).movesToEven() - h.byZone(h.members).movesToEven()
	if returns(r.Verb) || !h.redistributes() || moves <= 0 {
		return findings
	}
	if r.DrainHook != "" {
		refuse("action.uneven", "That would leave the zones uneven, and Google would move %s without draining it. "+
			"Resize the group instead, or set its instance redistribution to NONE.", vms(moves))
	}
	impact.FewestIfWell = max(0, impact.FewestIfWell-moves)
	impact.Summary += fmt.Sprintf(" Google then evens out the zones by deleting and making %d more.", moves)
	return findings
}

// movesToEven is how many VMs must change zone before no two zones differ by more than one.
func (z zoneCounts) movesToEven() (moves int) {
	var counts []int
	total := 0
	for _, count := range z {
		counts, total = append(counts, count), total+count
	}
	slices.Sort(counts)
	for i, count := range counts {
		moves += max(0, count-(total+i)/len(counts))
	}
	return moves
}
