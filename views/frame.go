// Package views draws Drover's pages: the frame, the components that all pages share, and the pages of plans and jobs.
//
// Components take typed values and do no I/O. The content security policy forbids inline styles and scripts, so
// everything is drawn with classes from the stylesheet and with SVG attributes.
package views

import (
	"context"

	"drover/internal/plan"
)

// Frame is what every page says about the server.
type Frame struct {
	Demo     bool
	Projects []string
	// CanSignOut is set when the request came with a session.
	CanSignOut bool
	ReadOnly   bool
	// Guarded are the projects in which changes need approval, and Awaiting counts the requests that wait.
	Guarded  []string
	Awaiting int
	// FormKey is new for each page that a browser loads. It is empty for what is drawn into a page later.
	FormKey string
	// Reading is set for a page that the browser reads again by itself.
	Reading *Reading
}

type frameKey struct{}

// WithFrame returns a context in which pages are drawn inside the given frame.
func WithFrame(ctx context.Context, frame Frame) context.Context {
	return context.WithValue(ctx, frameKey{}, frame)
}

// FrameOf returns the frame that WithFrame set, or the zero Frame.
func FrameOf(ctx context.Context) Frame {
	frame, _ := ctx.Value(frameKey{}).(Frame)
	return frame
}

// Link is a text that leads somewhere.
type Link struct {
	Text string
	URL  string
}

// The sections of the top bar.
var (
	GroupsSection    = SectionOf(plan.Groups)
	VMsSection       = SectionOf(plan.Instances)
	PoolsSection     = SectionOf(plan.NodePools)
	TemplatesSection = SectionOf(plan.Templates)
	ImagesSection    = Link{"Images", "/images"}
	AlertsSection    = Link{"Alerts", "/alerts"}
	PlansSection     = Link{"Plans", "/plans"}
	JobsSection      = Link{"Jobs", "/jobs"}

	ApprovalsSection = Link{"Approvals", "/approvals"}
	AdminSection     = Link{"Admin", "/admin/people"}
)

// Head says where a page is.
type Head struct {
	// Title names the page in the browser's tab and at the end of the breadcrumb.
	Title   string
	Section Link
	// Parents are the pages between the section and this one.
	Parents []Link
	// Invalid is set when a form comes back with errors.
	Invalid bool
}

func (h Head) documentTitle() string {
	if h.Invalid {
		return "Error: " + h.Title + " · Drover"
	}
	return h.Title + " · Drover"
}

// crumbs returns the pages above this one. A section's own page has none.
func (h Head) crumbs() []Link {
	if h.Section.URL == "" || h.Section.Text == h.Title {
		return nil
	}
	return append([]Link{h.Section}, h.Parents...)
}

// htmxConfig keeps <details> open across morphs, and swaps in no error but a form's own 422: app.js shows the others.
const htmxConfig = `{"includeIndicatorCSS":false,"morphIgnore":["data-htmx-powered","open"],` +
	`"noSwap":[204,304,"40x","41x",421,429,"5xx"],"sse":{"reconnectMaxDelay":5000}}`
