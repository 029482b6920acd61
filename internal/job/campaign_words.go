package job

import (
	"fmt"
	"slices"
	"strings"

	"drover/internal/plan"
)

// Summary says how a stage that has not begun will go, in a few sentences.
func (s *CampaignStage) Summary() string {
	var sentences []string
	switch moves := len(s.In(GroupWaiting)); {
	case moves == 0:
		sentences = []string{"No group needs a job."}
	case moves == 1:
		sentences = []string{"1 group."}
	case s.Parallel == 1:
		sentences = []string{fmt.Sprintf("%d groups, one at a time.", moves)}
	case s.Back:
		sentences = []string{fmt.Sprintf("%d groups, up to %d at once.", moves, s.Parallel)}
	default:
		sentences = []string{fmt.Sprintf("%d groups: the first alone, then up to %d at once.", moves, s.Parallel)}
	}
	if s.AwaitsApproval() {
		sentences = append(sentences, "It waits for a person's approval.")
	}
	for _, window := range s.Timing.Windows {
		sentences = append(sentences, "Its window is "+window.String()+".")
	}
	if s.Bake > 0 {
		sentences = append(sentences, "It bakes for "+plan.FormatDuration(s.Bake)+".")
	}
	return strings.Join(sentences, " ")
}

// Progress counts the stage's groups: "3 of 5 groups done, 2 moving".
func (s *CampaignStage) Progress() string {
	all := len(s.Groups) - len(s.In(GroupLeftOut))
	text := fmt.Sprintf("%d of %s done", len(s.In(GroupDone, GroupCurrent)), plan.Count(all, "group"))
	if moving := len(s.In(GroupMoving)); moving > 0 {
		text += fmt.Sprintf(", %d moving", moving)
	}
	return text
}

// Obstacle says what the first group that waits is waiting for, if none is under way.
func (s *CampaignStage) Obstacle() string {
	groups := s.In(GroupWaiting, GroupMoving)
	first := slices.IndexFunc(groups, func(g *CampaignGroup) bool { return g.Status != "" })
	if first < 0 || slices.ContainsFunc(groups, func(g *CampaignGroup) bool { return g.State == GroupMoving && g.Status == "" }) {
		return ""
	}
	return groups[first].Key.Name + " is next. " + groups[first].Status
}
