package provision

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"drover/db"
	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/approval"
	"drover/provision/request"
)

// Preview says what a request would do, and changes nothing. Whatever stands in the way is among its findings.
func (s *Service) Preview(ctx context.Context, actor access.Actor, r request.Request) (*job.Preview, error) {
	p, err := s.prepare(ctx, actor, r)
	if err != nil {
		return nil, err
	}
	p.Preview.NeedsApproval, err = needsApproval(ctx, s.store.Reads, p)
	return p.Preview, cmp.Or(err, s.warnOfWaits(ctx, p))
}

// prepare gives each preview its token. One with errors has no steps.
func (s *Service) prepare(ctx context.Context, actor access.Actor, r request.Request) (*request.Proposal, error) {
	p, err := r.Prepare(ctx, s.env, actor)
	if errors.Is(err, db.ErrNotFound) { // the plan was released between two reads
		p, err = r.Prepare(ctx, s.env, actor)
	}
	if errors.Is(err, db.ErrNotFound) {
		err = errContested
	}
	if err != nil {
		return nil, err
	}
	for _, part := range p.Parts() {
		preview, hash := part.Preview, sha256.New()
		if preview.Findings.HasErrors() {
			preview.Steps, preview.Impact, preview.Effect, preview.Replacement = nil, nil, nil, nil
		}
		_ = json.NewEncoder(hash).Encode(struct { // all of it is stored as JSON too
			Revision int
			Plan     *plan.Plan
			Steps    []job.Step
			Impact   *job.Impact
		}{preview.Revision, preview.Plan, preview.Steps, preview.Impact})
		if preview.Campaign != nil { // the steps do not say whether it follows its family
			hash.Write(preview.Campaign.Document.JSON())
		}
		preview.Token = hex.EncodeToString(hash.Sum(nil)[:16])
	}
	return p, nil
}

// Result is what a request has led to.
type Result struct {
	// PlanID and Revision name what a request of one part has stored or worked on.
	PlanID   string
	Revision int
	// Jobs has one for each part that needs one, in order. It may be a job that was doing the very same already.
	Jobs []*job.Job
}

// Job returns the first job, or nil if there was nothing to do in the cloud.
func (r Result) Job() *job.Job { return cmp.Or(r.Jobs...) }

var errContested = request.Refuse(request.Conflict, "Others keep changing this plan. Try again.")

// errReadOnly is the answer of a read-only server to whatever would change the cloud.
var errReadOnly = access.Deny("This server is read-only, so it changes nothing in Google Cloud.")

// Submit carries a request out, as far as the consent covers it: it stores what the request stores, and starts its jobs.
// If a second person must approve it first, Submit files it and fails with *Awaiting.
func (s *Service) Submit(ctx context.Context, actor access.Actor, r request.Request, consent request.Consent) (Result, error) {
	return s.submit(ctx, actor, request.Order{Request: r, Consent: consent}, nil)
}

// submit starts again whenever something else has changed the plan meanwhile. approved is the verdict that lets the
// order through, or nil.
func (s *Service) submit(ctx context.Context, actor access.Actor, order request.Order, approved *approval.Verdict) (Result, error) {
	const tries = 4
	for range tries {
		p, err := s.prepare(ctx, actor, order.Request)
		if err != nil {
			return Result{}, err
		}
		if p.Instead != nil {
			order.Request = p.Instead
			continue
		}
		if result, err := s.commit(ctx, actor, order, p, approved); !errors.Is(err, request.ErrOvertaken) {
			return result, err
		}
	}
	return Result{}, errContested
}

func (s *Service) commit(ctx context.Context, actor access.Actor, order request.Order, p *request.Proposal, approved *approval.Verdict) (result Result, err error) {
	for i, part := range p.Parts() {
		if refusal := checkConsent(part, order.Consent.Part(i)); refusal != nil {
			return result, cmp.Or(p.Check(ctx, s.store.Reads), error(refusal)) // it stands only if its basis does
		}
		if s.readOnly && (len(part.Preview.Steps) > 0 || part.Displaces != nil) {
			return result, errReadOnly
		}
	}
	var filed *db.Approval
	err = s.write(ctx, func(tx *jobTx) (err error) {
		if err := p.Check(ctx, tx.Reads); err != nil {
			return err
		}
		if approved != nil {
			result, err = tx.carryOutApproved(ctx, *approved, actor, order, p)
			return err
		}
		if filed, err = fileIfGuarded(ctx, tx.Tx, actor, order, p); filed == nil && err == nil {
			result, err = tx.carryOut(ctx, actor, order.Consent, p)
		}
		return err
	})
	if err == nil && filed != nil {
		err = &Awaiting{filed}
	}
	if err != nil {
		return Result{}, err
	}
	// An adoption or a settlement writes the ledger with no job, and drift shows only in a reading that is newer than that.
	if subject := cmp.Or(p.Preview.Subject, p.Preview.Key.Link()); p.Store != nil && result.Job() == nil && subject.Project != "" {
		s.env.Fleet.Changed(subject)
	}
	return result, nil
}

// checkConsent refuses a proposal that may not be carried out on a consent.
func checkConsent(p *request.Proposal, consent request.Consent) *request.Refusal {
	preview, loses := p.Preview, p.Preview.Loses()
	stale := consent.Token != "" && consent.Token != preview.Token
	switch {
	case p.Joined != nil, p.Satisfied:
		return nil
	case p.Refusal != nil:
		return p.Refusal
	case stale && (len(preview.Steps) > 0 || p.TakesValues):
		return request.Refuse(request.Stale, "The plan or the group has changed since that preview. Nothing was done; look at the new one.")
	case preview.Findings.HasErrors():
		return request.Faulty(preview.Findings)
	case len(loses) > 0 && !consent.DataLoss:
		return request.Refuse(request.Unconfirmed, "This deletes or stops protecting data, and needs to be confirmed. %s.", strings.Join(loses, "; "))
	case preview.Stops() && !consent.Stop:
		return request.Refuse(request.StopNotAllowed, "This stops VM %s, and needs to be allowed.", preview.Key.Name)
	case preview.Replacement != nil && !preview.Replacement.Consented && !consent.Replace:
		return request.Refuse(request.ReplaceNotAllowed, "%s So %s would take the place of %s, which needs to be allowed.",
			preview.Replacement.Why, preview.Replacement.New.Label(), preview.Replacement.Old.Name)
	default:
		return nil
	}
}

// carryOut stores each part and gives it a job if it has steps. The first job starts, and a parent starts the others in turn.
func (tx *jobTx) carryOut(ctx context.Context, actor access.Actor, consent request.Consent, p *request.Proposal) (result Result, err error) {
	for i, part := range p.Parts() {
		j := part.Joined
		if j == nil {
			if j, err = tx.carryOutPart(ctx, actor, consent.Part(i), part, len(result.Jobs) > 0); err != nil {
				return result, err
			}
		}
		if j != nil {
			result.Jobs = append(result.Jobs, j)
		}
	}
	result.PlanID, result.Revision = p.Preview.PlanID, p.Preview.Revision
	if slices.ContainsFunc(tx.added, func(j *job.Job) bool { return j.Waiting }) {
		err = tx.startParent(ctx, actor, result.Jobs)
	}
	return result, err
}

func (tx *jobTx) carryOutPart(ctx context.Context, actor access.Actor, consent request.Consent, p *request.Proposal, waits bool) (*job.Job, error) {
	preview := p.Preview
	if err := tx.store(ctx, actor.Name, p); err != nil || len(preview.Steps) == 0 {
		return nil, err
	}
	consent.Unproven = unproven(preview, consent)
	j := &job.Job{Kind: p.Job, Title: preview.Title, Key: preview.Key, PlanID: preview.PlanID, Revision: preview.Revision, Actor: actor.Name,
		Steps: stepsOf(preview, consent)}
	if waits {
		return j, tx.addWaiting(ctx, j, request.Order{Request: p.Later(), Consent: consent})
	}
	j.Timing = preview.Timing
	if err := tx.add(ctx, j); err != nil {
		return nil, err
	}
	return j, tx.start(ctx, j)
}

// unproven reports whether a consent lets a rollout that has no gates go past its first VM.
func unproven(preview *job.Preview, consent request.Consent) bool {
	if preview.Campaign != nil {
		return consent.Unproven && preview.Campaign.Ungated()
	}
	return consent.Unproven && preview.Impact != nil && len(preview.Impact.Gates) == 0
}

// stepsOf returns a preview's steps with the person's choices.
func stepsOf(preview *job.Preview, consent request.Consent) []job.Step {
	for _, step := range preview.Steps {
		if step.Rollout != nil {
			step.Rollout.Unproven = step.Rollout.Unproven || consent.Unproven
		}
		if step.Stage != nil {
			step.Stage.Unproven = consent.Unproven
		}
	}
	return preview.Steps
}

// store writes what a proposal changes in the database, with its lines in the audit log. Requests for approval that
// were about the plan as it stood then lapse.
func (tx *jobTx) store(ctx context.Context, actor string, p *request.Proposal) error {
	if err := tx.displace(ctx, p); err != nil || p.Store == nil {
		return err
	}
	err := p.Store(ctx, tx.Tx)
	for _, deed := range p.Deeds {
		key := cmp.Or(deed.Key, p.Preview.Key)
		why := fmt.Sprintf("%s has saved revision %d since.", actor, deed.Revision)
		if deed.Deed == access.Releasing {
			why = "The plan has been deleted."
		}
		if err == nil {
			err = lapse(ctx, tx.Tx, key, why)
		}
		if err == nil {
			err = tx.Audit(ctx, access.Entry{Actor: actor, Deed: deed.Deed, Outcome: access.Done, Key: key, Revision: deed.Revision})
		}
	}
	return err
}
