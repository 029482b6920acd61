package live

import (
	"net/url"
	"time"

	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/views"
)

// RunForName is the input that says how long requested VMs run.
const RunForName = "runFor"

// RequestFields returns the inputs of a resize request. The time starts as the template's limit.
func RequestFields(g *fleet.Group) []views.Field {
	fields := []views.Field{{Name: "count", Label: "VMs to add", Value: "1", Numeric: true, Short: true}}
	scheduling := g.Template.GetProperties().GetScheduling()
	if scheduling.GetProvisioningModel() == "RESERVATION_BOUND" {
		return fields
	}
	runFor := views.Field{Name: RunForName, Label: "Run for", Placeholder: "4h", Short: true}
	if seconds := scheduling.GetMaxRunDuration().GetSeconds(); seconds > 0 {
		runFor.Value = plan.FormatDuration(time.Duration(seconds) * time.Second)
	}
	return append(fields, runFor)
}

func (v *Group) hasRequestsCard() bool {
	return len(v.ResizeRequests) > 0 || plan.MayBeQueued(v.Template.GetProperties())
}

func (v *Group) cancelRequestURL(r fleet.ResizeRequest) string {
	return v.url("/" + string(job.CancelRequest) + "?" + url.Values{"request": {r.GetName()}}.Encode())
}

func requestState(r fleet.ResizeRequest) (views.Tone, string) {
	switch r.GetState() {
	case "ACCEPTED":
		return views.Busy, "Waiting"
	case "SUCCEEDED":
		return views.OK, "Granted"
	case "FAILED":
		return views.Bad, "Failed"
	default:
		return views.Idle, views.Word(r.GetState())
	}
}

func requestRun(r fleet.ResizeRequest) string {
	if r.RunsFor() == 0 {
		return ""
	}
	return plan.FormatDuration(r.RunsFor())
}
