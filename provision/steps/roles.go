package steps

import (
	"encoding/json"
	"slices"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
)

// An account that a plan makes may be given roles in its project. They are granted before anything runs as it, and
// revoked once nothing needs them.

// RolesField is the path of those roles, and the field under which they drift.
const RolesField = "serviceAccount.roles"

// roleNotes are what an account's line in the ledger says of its roles. As a merge patch they replace both lists.
type roleNotes struct {
	Granted []string `json:"roles"`
	// Unsure has the roles of a call that may or may not have reached Google. They are granted or revoked again.
	Unsure []string `json:"unsureRoles"`
}

func (n roleNotes) all() []string { return collect.SortedSet(n.Granted, n.Unsure) }

// wantedRoles returns those that the plan gives an account.
func (in Input) wantedRoles(account plan.Link) []string {
	if account != in.Account() {
		return nil
	}
	return collect.SortedSet(in.Plan.AccountRoles())
}

// heldRoles returns an account's notes as they will be after the steps so far. One that is made anew has no roles.
func (b *Builder) heldRoles(account plan.Link) (notes roleNotes) {
	if b.Owns(account) {
		notes = NotesOf[roleNotes](b.Ledger.Find(account))
	}
	for _, step := range b.Steps {
		if step.Call != nil && step.Call.Verb == job.SetProjectRoles && step.Call.Target == account {
			notes = NotesOf[roleNotes](&job.Resource{Applied: step.Call.Records})
		}
	}
	return notes
}

// rolesCall grants some roles and revokes others.
func rolesCall(account plan.Link, held roleNotes, grant, revoke []string) *job.Call {
	changed := collect.SortedSet(grant, revoke)
	kept := collect.Minus(held.Granted, changed)
	return &job.Call{Verb: job.SetProjectRoles, Target: account, Body: Marshal(rolesEdit{memberOf(account), grant, revoke}),
		RecordsFirst: Marshal(roleNotes{kept, collect.SortedSet(held.Unsure, changed)}),
		Records:      Marshal(roleNotes{collect.SortedSet(kept, grant), collect.Minus(held.Unsure, changed)}),
	}
}

func revokeTitle(account plan.Link, roles []string) string {
	return "Revoke " + plan.Each(roles) + " from " + account.Label()
}

// grantRoles returns the step after which the plan's account has its roles, which may be the one that it follows.
func (b *Builder) grantRoles(after int) int {
	account := b.Account()
	held := b.heldRoles(account)
	grant := collect.Minus(b.wantedRoles(account), held.Granted)
	if len(grant) == 0 {
		return after
	}
	step := job.Step{Title: "Grant " + plan.Each(grant) + " to " + account.Label(), Call: rolesCall(account, held, grant, nil),
		Reason: "A role holds in all of project " + account.Project + ", and may take some minutes to work. The rest of the project's policy stays as it is."}
	step.Call.NewAccount = b.NewAccount
	if b.Plan.Kind.Info().Rolls && b.Owns(b.Subject) { // a rollout that turns round leaves no role behind
		step.Undo = undoGrant(account, held, grant)
	}
	return b.Add(step, after)
}

func undoGrant(account plan.Link, held roleNotes, roles []string) *job.Undo {
	undo := &job.Undo{Title: revokeTitle(account, roles), Call: *rolesCall(account, held, nil, roles)}
	if len(roles) == 0 {
		undo.Title = "Leave the roles of " + account.Label() + " as they were"
	}
	return undo
}

// SpareOthersGrants returns the undo of a grant, less the roles that somebody else had given the account already.
func SpareOthersGrants(undo *job.Undo, ledger job.Ledger, policy json.RawMessage) *job.Undo {
	account, roles := undo.Call.Target, editOf(&undo.Call).Revoke
	theirs := collect.Minus(heldIn(policy, account, roles), NotesOf[roleNotes](ledger.Find(account)).all())
	afterwards := NotesOf[roleNotes](&job.Resource{Applied: undo.Call.Records})
	return undoGrant(account, afterwards, collect.Minus(roles, theirs))
}

// revokeRoles adds the step that takes from an account what the plan has granted it, less the roles to keep.
func (b *Builder) revokeRoles(account plan.Link, keep []string, reason string, after ...int) int {
	held := b.heldRoles(account)
	revoke := collect.Minus(held.all(), keep)
	if len(revoke) == 0 {
		return 0
	}
	return b.Add(job.Step{Title: revokeTitle(account, revoke), Call: rolesCall(account, held, nil, revoke),
		Reason: reason + " The rest of the project's policy stays as it is."}, after...)
}

// DropRoles revokes the roles that the plan no longer has, after every change so far. It does not wait for VMs to
// serve, so that a group in trouble can lose a role too. With keepFormer, the plan's earlier accounts keep theirs, for
// the VMs that go on running as them.
func (b *Builder) DropRoles(keepFormer bool) {
	for _, line := range b.Ledger.In(plan.ServiceAccounts) {
		if keepFormer && line.Link != b.Account() {
			continue
		}
		var changes []int
		for _, end := range b.Ends() {
			if step := b.Steps[end-1]; step.Await != nil {
				changes = append(changes, step.Needs...)
			} else {
				changes = append(changes, end)
			}
		}
		b.revokeRoles(line.Link, b.wantedRoles(line.Link), "The plan no longer grants this.", changes...)
	}
}

// GrantsRoles reports whether one of some steps gives an account a role.
func GrantsRoles(steps []job.Step) bool {
	return slices.ContainsFunc(steps, func(step job.Step) bool {
		return step.Call != nil && step.Call.Verb == job.SetProjectRoles && len(editOf(step.Call).Grant) > 0
	})
}

// HasRoles reports whether the plan gives its account roles, or a job has.
func (in Input) HasRoles() bool {
	return len(in.Plan.AccountRoles())+len(NotesOf[roleNotes](in.Ledger.Find(in.Account())).all()) > 0
}

// RolesDrift compares the plan's roles with the project's policy. It passes over those that Drover has not granted and the
// plan does not name: they are somebody else's.
func (in Input) RolesDrift(policy json.RawMessage) Drift {
	account := in.Account()
	wanted := in.wantedRoles(account)
	live := heldIn(policy, account, collect.SortedSet(wanted, NotesOf[roleNotes](in.Ledger.Find(account)).all()))
	if slices.Equal(live, wanted) {
		return nil
	}
	return Drift{{
		Change: rolesChange(wanted, live),
		Keep:   func(p *plan.Plan) { p.ServiceAccount.Roles = live },
		Record: func(in *Input, _ bool) {
			if in.Ledger.Find(account) != nil {
				in.Amend(account, Marshal(roleNotes{Granted: live}))
			}
		},
	}}
}

// RolesLost lists, as a change, the roles that have been revoked outside Drover and that applying the plan leaves so.
func (in Input) RolesLost(policy json.RawMessage) []plan.Change {
	account := in.Account()
	wanted, granted := in.wantedRoles(account), NotesOf[roleNotes](in.Ledger.Find(account)).Granted
	lost := collect.Minus(granted, heldIn(policy, account, granted))
	if left := collect.Minus(wanted, lost); len(left) < len(wanted) {
		return []plan.Change{rolesChange(wanted, left)}
	}
	return nil
}

func rolesChange(was, is []string) plan.Change {
	text := func(roles []string) string {
		return (&plan.Plan{ServiceAccount: &plan.ServiceAccount{Roles: roles}}).Get(RolesField)
	}
	return plan.Change{Field: RolesField, Old: text(was), New: text(is)}
}
