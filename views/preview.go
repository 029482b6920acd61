package views

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/internal/plan/cost"
)

func unprovenHint(p *job.Preview) string {
	if p.Campaign != nil {
		return "Nothing reports the health of some groups. Unless you tick this, each pauses after its first VM, which halts the campaign for you to look."
	}
	return "Nothing reports this group's health. Unless you tick this, the rollout pauses after the first VM for you to look."
}

// unproven reports whether the job would pause after its first VM for want of a health signal.
func unproven(p *job.Preview) bool {
	if p.Campaign != nil {
		return p.Campaign.Ungated()
	}
	return p.Impact != nil && len(p.Impact.Stages) > 0 && len(p.Impact.Gates) == 0 &&
		slices.ContainsFunc(p.Steps, func(step job.Step) bool { return step.Rollout != nil && !step.Rollout.Unproven })
}

// shortValue cuts a link down to its name, unless that would hide how it differs from the other value.
func shortValue(value, other string) string {
	var entry struct{ Zone string } // of a distribution policy, which holds nothing else
	if json.Unmarshal([]byte(value), &entry) == nil && entry.Zone != "" {
		return plan.ShortName(entry.Zone)
	}
	isLink := strings.HasPrefix(value, "projects/") || strings.HasPrefix(value, "https://www.googleapis.com/compute/")
	link, otherLink := plan.LinkOf(value), plan.LinkOf(other)
	samePlace := otherLink.IsZero() || (link.Project == otherLink.Project && link.Location == otherLink.Location)
	if !isLink || link.IsZero() || !samePlace {
		return value
	}
	return link.Name
}

var disruptionWords = map[job.Disruption]string{job.Replace: "Replaced", job.Deleted: "Deleted", job.Restart: "Restarted", job.Refresh: "Refreshed in place"}

// effectOf heads what a change means for a single VM or a pool's nodes.
func effectOf(p *job.Preview) (Tone, string) {
	switch p.Effect.Disruption {
	case job.Replace:
		return Warn, "Needs " + p.Effect.Needs
	case job.Restart:
		return Warn, "Needs a stop and start"
	default:
		return Info, "Live change"
	}
}

func orElse(items []string, none string) []string {
	if len(items) == 0 {
		return []string{none}
	}
	return items
}

func requestText(call *job.Call) string {
	method, address := gcp.Route(*call)
	text := method + " " + address.String()
	if body, err := json.MarshalIndent(call.Body, "", "  "); err == nil && len(call.Body) > 0 {
		text += "\n" + string(body)
	}
	if call.Was != nil {
		text += "\n\nSent with the fingerprint of the moment, and with whatever others have added."
	}
	if call.Verb == job.SetProjectRoles {
		text += "\n\nSent as the project's whole policy of the moment, under its etag, with only this changed."
	}
	return text
}

// NothingToDestroy reports whether a destruction would leave all that the plan still owns, so that the plan may be deleted.
func NothingToDestroy(p *job.Preview) bool { return len(p.Steps) == 0 && !p.Findings.HasErrors() }

// differs reports whether the cloud would still differ from the plan after the job.
func differs(p *job.Preview) bool { return len(p.Drift) > 0 || p.Behind != "" }

func countOf(bill cost.Bill) string {
	if bill.Least == bill.Most {
		return strconv.Itoa(bill.Most)
	}
	return fmt.Sprintf("%d to %d", bill.Least, bill.Most)
}

// bootImage returns the image that a plan's VMs start from, or "".
func bootImage(p *plan.Plan) string {
	for _, disk := range p.Instance.GetDisks() {
		if disk.GetBoot() {
			return disk.GetInitializeParams().GetSourceImage()
		}
	}
	return p.NodePool.GetConfig().GetImageType()
}
