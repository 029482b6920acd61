package plan

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// RuleCampaign is the rule that the faults of a campaign's own file are reported under.
const RuleCampaign = "campaign"

// MaxStages is the most stages that a campaign may have.
const MaxStages = 20

var (
	campaignName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)
	imageForm    = regexp.MustCompile(`^projects/[a-z0-9][-a-z0-9.:]{0,99}/global/images/(family/)?[a-z][-a-z0-9]{0,62}$`)
)

// IsImage reports whether a link is well formed, and that of an image or an image family.
func (l Link) IsImage() bool { return imageForm.MatchString(l.String()) }

// Check returns what is wrong with a campaign, whatever groups and images there are.
func (c *Campaign) Check() (findings Findings) {
	refuse := func(field, format string, args ...any) {
		findings = append(findings, Finding{Rule: RuleCampaign, Severity: Error, Field: field, Message: fmt.Sprintf(format, args...)})
	}
	if !campaignName.MatchString(c.Name) {
		refuse("name", "Give the campaign a name of at most 63 lower-case letters, digits and hyphens, such as patch-day.")
	}
	if image := c.ImageLink(); !image.IsImage() {
		refuse("image", "Name the image by its link, such as projects/PROJECT/global/images/family/FAMILY or projects/PROJECT/global/images/IMAGE.")
	} else if c.Follow && image.Family() == "" {
		refuse("follow", "Only a family can be followed, and %s is one image. Name its family instead.", image.Name)
	}
	if len(c.Stages) == 0 || len(c.Stages) > MaxStages {
		refuse("stages", "A campaign has from 1 to %d stages.", MaxStages)
		return c.Locate(findings)
	}
	for i, stage := range c.Stages {
		at := Item("stages", i)
		if name := strings.TrimSpace(stage.Name); name == "" || len(name) > 63 || strings.ContainsFunc(stage.Name, func(r rune) bool { return r < ' ' || IsControl(r) }) {
			refuse(at+".name", "Give the stage a short name on one line, such as staging.")
		} else if slices.ContainsFunc(c.Stages[:i], func(other CampaignStage) bool { return other.Name == stage.Name }) {
			refuse(at+".name", "An earlier stage is named %s too.", Quote(stage.Name))
		}
		if stage.Select.IsZero() {
			refuse(at+".select", `Select the stage's groups by labels, projects, locations or names. For all that are left, give the name "*".`)
		}
		for _, list := range []struct {
			key   string
			globs []string
		}{{"projects", stage.Select.Projects}, {"locations", stage.Select.Locations}, {"names", stage.Select.Names}} {
			for _, glob := range list.globs {
				if _, err := path.Match(glob, ""); err != nil || glob == "" {
					refuse(at+".select."+list.key, "%s is neither a name nor a pattern such as web-*.", Quote(glob))
				}
			}
		}
		if stage.Parallel != nil && *stage.Parallel < 1 {
			refuse(at+".parallel", "At least 1 group must move at a time.")
		}
		if stage.Bake != nil && *stage.Bake < 0 {
			refuse(at+".bake", "The bake cannot be negative.")
		}
		findings = append(findings, stage.Window.Check(at+".window")...)
	}
	return c.Locate(findings)
}
