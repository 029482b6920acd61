package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v4"
)

// CampaignKind is the kind that a campaign's file states, and that the key of its jobs has.
const CampaignKind = "campaign"

// Campaign takes one image through stages of groups.
type Campaign struct {
	Name string
	// Image names an image, or a family whose newest image is meant.
	Image string
	// Follow runs the campaign again whenever the family has a newer image.
	Follow bool
	Stages []CampaignStage

	// source is the file as it was read, for its lines.
	source *value
}

// CampaignStage is the groups that get a campaign's image together. A group belongs to the first stage that selects it.
type CampaignStage struct {
	Name   string
	Select Selector
	// Parallel is how many groups may move at once, after the first. If nil, it is one.
	Parallel *int
	// Bake is how long the groups must stay healthy before the next stage.
	Bake     *time.Duration
	Approval bool
	Window   Window
}

// Selector chooses groups by their plans. A plan must have all the labels, and match one glob of each list that has any.
type Selector struct {
	Labels                     map[string]string
	Projects, Locations, Names []string
}

// IsZero reports whether the selector states nothing.
func (s Selector) IsZero() bool {
	return len(s.Labels)+len(s.Projects)+len(s.Locations)+len(s.Names) == 0
}

// MatchesKey reports whether a plan with this key is selected, if it has the labels. A region stands for its zones too.
func (s Selector) MatchesKey(key Key) bool {
	return matchesAny(s.Projects, key.Project) && matchesAny(s.Names, key.Name) &&
		(matchesAny(s.Locations, key.Location) || matchesAny(s.Locations, RegionOf(key.Location)))
}

// Matches reports whether a plan is selected.
func (s Selector) Matches(p *Plan) bool {
	for key, want := range s.Labels {
		if value, has := p.Instance.GetLabels()[key]; !has || value != want {
			return false
		}
	}
	return s.MatchesKey(p.Key())
}

func matchesAny(globs []string, text string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := path.Match(glob, text) // Check refuses a malformed one
		return matches
	})
}

// ImageLink returns the campaign's image or family. It has no project unless the text names one.
func (c *Campaign) ImageLink() Link { return new(Plan).ImageLink(c.Image) }

// IsCampaign reports whether a file says that it is a campaign, or has stages and names no kind of plan.
func IsCampaign(data []byte) bool {
	if len(data) > MaxSize {
		return false
	}
	root, _ := compose(data)
	return new(reader).flatten(root) && isCampaign(root)
}

func isCampaign(root *yaml.Node) bool {
	if root == nil || root.Kind != yaml.MappingNode {
		return false
	}
	kind := strings.ToLower(strings.TrimSpace(nodeUnder(root, "kind").Value))
	return kind == CampaignKind || len(nodeUnder(root, "stages").Content) > 0 && Kind(kind).Info().Kind == ""
}

// ParseCampaign reads a campaign from YAML or JSON, and checks it as far as that needs no server. One that comes with
// errors must not be applied. It is nil if nothing could be read.
func ParseCampaign(data []byte) (*Campaign, Findings) {
	if len(data) > MaxSize {
		return nil, refusal(RuleLimit, 0, "The file is larger than 2 MiB, the limit for a campaign.")
	}
	var r reader
	c, findings := readCampaign(data, &r)
	if c == nil {
		return nil, findings
	}
	for _, finding := range c.Check() { // a field that could not be read is not missing as well
		if !slices.ContainsFunc(r.findings, func(f Finding) bool { return f.Field == finding.Field }) {
			findings = append(findings, finding)
		}
	}
	return c, findings
}

func readCampaign(data []byte, r *reader) (*Campaign, Findings) {
	tree, findings := r.document(data, campaignShape())
	if findings != nil {
		return nil, findings
	}
	c := &Campaign{source: tree}
	c.bind().set(tree)
	return c, r.findings
}

// JSON returns the campaign in its stored format. Equal campaigns give equal bytes.
func (c *Campaign) JSON() []byte { return c.bind().get().json() }

// YAML returns the campaign as a file for people.
func (c *Campaign) YAML() []byte { return c.bind().get().file() }

// MarshalJSON implements json.Marshaler.
func (c *Campaign) MarshalJSON() ([]byte, error) { return c.JSON(), nil }

// UnmarshalJSON reads back what JSON wrote.
func (c *Campaign) UnmarshalJSON(data []byte) error {
	read, findings := readCampaign(data, &reader{stored: true})
	if len(findings) > 0 {
		return fmt.Errorf("read a stored campaign: %s", findings[0])
	}
	read.source = nil
	*c = *read
	return nil
}

// Locate gives findings the lines of the campaign's file.
func (c *Campaign) Locate(findings Findings) Findings {
	return (&Plan{source: c.source}).Locate(findings)
}

var (
	campaignKindShape = choiceOf(CampaignKind)
	campaignShape     = sync.OnceValue(func() *shape { return new(Campaign).bind().shape })
)

func (c *Campaign) bind() binding {
	version, kind := Version, CampaignKind
	return bindObject("",
		bindVersion(&version),
		bindText("kind", &kind, campaignKindShape),
		bindText("name", &c.Name, textShape),
		bindText("image", &c.Image, textShape),
		bindSwitch("follow", &c.Follow),
		bindObjects("stages", &c.Stages, (*CampaignStage).bind))
}

func (s *CampaignStage) bind() binding {
	return bindObject("",
		bindText("name", &s.Name, textShape),
		bindObject("select",
			bindTextMap("labels", &s.Select.Labels),
			bindTexts("projects", &s.Select.Projects),
			bindTexts("locations", &s.Select.Locations),
			bindTexts("names", &s.Select.Names)),
		bindCount("parallel", &s.Parallel),
		bindDuration("bake", &s.Bake),
		bindSwitch("approval", &s.Approval),
		bindWindow(&s.Window))
}

func bindSwitch(name string, at *bool) binding {
	get := func() *value {
		if !*at {
			return nil
		}
		return &value{shape: boolShape, text: "true"}
	}
	return binding{name, boolShape, get, func(v *value) { *at = v.String() == "true" }}
}
