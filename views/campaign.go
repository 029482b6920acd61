package views

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"drover/internal/access"
	"drover/internal/job"
	"drover/internal/plan"
)

// CampaignsPage lists the stored campaigns.
var CampaignsPage = Link{"Campaigns", "/campaigns"}

// NewCampaignPath is the first step of a campaign's wizard.
const NewCampaignPath = "/campaigns/new"

// NewCampaignURL returns the address of the wizard for an image or a family.
func NewCampaignURL(image plan.Link) string {
	return NewCampaignPath + "?" + url.Values{"image": {image.String()}}.Encode()
}

// campaignState is JobState for a campaign that is at a stage.
func campaignState(j *job.Job, stage *job.CampaignStage) (Tone, string) {
	switch halts := len(stage.Failures()) > 0; {
	case halts && j.State == job.Paused:
		return Bad, "Halted"
	case j.State == job.Paused:
		return Paused, "Paused"
	case halts:
		return Warn, "Halting"
	case stage.Back:
		return Warn, "Taking back"
	case stage.AwaitsApproval():
		return Paused, "Awaits approval"
	case stage.Obstacle() != "":
		return Idle, "Waiting"
	case !stage.BakeFrom.IsZero():
		return Busy, "Baking"
	default:
		return Busy, "Running"
	}
}

// lookOf returns how a job's command is offered. A campaign's commands act on its groups.
func lookOf(j *job.Job, command job.Command) commandLook {
	if j.Kind != job.Campaign {
		return commandLooks[command]
	}
	switch stage := j.Stage(); {
	case command == job.Resume && stage != nil && len(stage.Failures()) > 0:
		return commandLook{"Retry", "refresh-cw", "Try the groups that failed again, and go on", "Trying again."}
	case command == job.Abort:
		return commandLook{"Take all back", "rotate-ccw", "Return every group to the image that it had, last stage first", "Taking every group back."}
	case command == job.Cancel:
		return commandLook{"Cancel", "x", "Start no further group. Those that have the image keep it", "Cancelling."}
	default:
		return commandLooks[command]
	}
}

// questionURL returns the page that comes before a command, or "" if one click gives it.
func questionURL(j *job.Job, command job.Command) string {
	switch {
	case command == job.GoAhead:
		return JobURL(j.ID) + "/go-ahead"
	case command == job.Abort && j.Kind == job.Campaign:
		return JobURL(j.ID) + "/take-back"
	default:
		return ""
	}
}

func mayGive(ctx context.Context, j *job.Job, command job.Command) bool {
	role := access.Operator
	if command == job.GoAhead {
		role = access.Admin
	}
	return access.FromContext(ctx).NeedEach(role, j.Projects()) == nil
}

// boardState returns the tone and the word for one stage of a campaign's board.
func (v JobView) boardState(step job.Step) (Tone, string) {
	stage := step.Stage
	switch {
	case step.State == job.StepRunning:
		return campaignState(v.Job, stage)
	case step.State == job.StepDone:
		return OK, "Done"
	case step.State == job.StepWaiting:
		return Idle, "Waiting"
	case step.StartedAt.IsZero():
		return Idle, "Never started"
	case len(stage.Failures()) > 0:
		return Bad, "Failed"
	default:
		return Idle, "Given up"
	}
}

// baked returns how much of a stage's bake has passed, in thousandths, and what is left. Outside a bake it returns -1.
func (v JobView) baked(step job.Step) (int, time.Duration) {
	stage := step.Stage
	if step.State != job.StepRunning || !v.State.Active() || stage.BakeFrom.IsZero() || len(stage.Failures()) > 0 {
		return -1, 0
	}
	passed := min(max(v.Now.Sub(stage.BakeFrom), 0), stage.Bake)
	return int(1000 * passed.Seconds() / stage.Bake.Seconds()), stage.Bake - passed
}

// tile is one group on a campaign's board.
type tile struct {
	tone         Tone
	word, detail string
}

func (v JobView) tile(step job.Step, group job.CampaignGroup) tile {
	child := v.UnderWay[group.Child]
	switch group.State {
	case job.GroupMoving:
		if child == nil {
			return tile{Busy, "Starting", ""}
		}
		tone, word := JobState(child)
		if child.Waiting {
			return tile{tone, word, group.Status}
		}
		return tile{tone, word, jobSentence(child)}
	case job.GroupFailed:
		if child != nil && child.State != job.Succeeded {
			_, word := JobState(child)
			return tile{Bad, word, group.Status}
		}
		return tile{Bad, "Failed", group.Status}
	case job.GroupTroubled:
		return tile{Bad, "In trouble", group.Status}
	case job.GroupDone:
		return v.doneTile(step, group)
	case job.GroupCurrent:
		return tile{OK, "Up to date", "It had the image already."}
	case job.GroupLeftOut:
		return tile{Idle, "Left out", group.Status}
	default:
		if step.State == job.StepSkipped {
			return tile{Idle, "Not started", ""}
		}
		return tile{Idle, "Waiting", group.Status}
	}
}

func (v JobView) doneTile(step job.Step, group job.CampaignGroup) tile {
	if step.Stage.Back {
		return tile{OK, "Taken back", "It is on " + group.From.Name + " again."}
	}
	for _, later := range v.Steps[step.Number:] {
		if later.TakesBack == step.Number && slices.ContainsFunc(later.Stage.In(job.GroupDone), func(g *job.CampaignGroup) bool { return g.Key == group.Key }) {
			return tile{Idle, "Done, then taken back", ""}
		}
	}
	return tile{OK, "Done", group.From.Name + " to " + step.Stage.Image.Name}
}

// tileURL leads to a group's job, or to its plan until it has one.
func tileURL(group job.CampaignGroup) string {
	if group.Child != "" {
		return JobURL(group.Child)
	}
	return PlanURL(group.PlanID)
}

// cautions lists what the preview of one of a campaign's groups warns of.
func cautions(p *job.Preview) (lines []string) {
	for _, finding := range p.Findings {
		lines = append(lines, finding.Message)
	}
	return append(lines, p.Impact.Notes...)
}

func fewestServing(impact *job.Impact) string {
	return fmt.Sprintf("%d of %d", impact.Fewest(), impact.Size)
}

func quotaPlace(quota job.QuotaPeak) string {
	return quota.Project + ", " + cmp.Or(quota.Location, "all regions")
}

// roughly writes an expected time no more exactly than it is known.
func roughly(d time.Duration) string {
	if d < time.Minute {
		return "under a minute"
	}
	return "about " + Duration(d.Round(time.Minute))
}

// takenBack lists the stages that taking a campaign back would now run.
func takenBack(j *job.Job) (stages []*job.CampaignStage) {
	for _, step := range slices.Backward(j.Steps) {
		if back := step.Stage.Reversed(); len(back.Groups) > 0 {
			stages = append(stages, back)
		}
	}
	return stages
}

// PlaceOfKey says where a key is. A campaign's has no location.
func PlaceOfKey(key plan.Key) string { return strings.TrimSuffix(key.Project+", "+key.Location, ", ") }
