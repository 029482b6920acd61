package fleet

import (
	"context"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// Template is a reading of an instance template. A list's readings lack its metadata.
type Template struct {
	*computepb.InstanceTemplate
	Link   plan.Link
	ReadAt time.Time
}

// Identify implements Resource.
func (t *Template) Identify() (plan.Link, job.Identity) {
	return t.Link, gcp.IdentityOf(t.InstanceTemplate)
}

// ReadAtOf implements Resource.
func (t *Template) ReadAtOf(plan.Link) time.Time { return t.ReadAt }

// Shape returns what kind of machine the template makes.
func (t *Template) Shape() Shape { return shapeOf(t.GetProperties()) }

// CreatedAt returns when the template was made.
func (t *Template) CreatedAt() time.Time { return gcp.Time(t.GetCreationTimestamp()) }

// GKE reports whether the template is a node pool's, going by GKE's name for it and its label on the nodes.
func (t *Template) GKE() bool {
	_, labelled := t.GetProperties().GetLabels()["goog-gke-node"]
	return labelled && strings.HasPrefix(t.Link.Name, "gk")
}

// Templates lists a project's global and regional templates, by name.
func (f *Fleet) Templates(ctx context.Context, project string) Status[gcp.Aggregated[*Template]] {
	return f.templateLists.get(ctx, f, plan.Link{Project: project})
}

// TemplateStatus returns a reading of one template.
func (f *Fleet) TemplateStatus(ctx context.Context, template plan.Link) Status[*Template] {
	return f.templates.get(ctx, f, template)
}

// ReadTemplate reads a template afresh, for a decision.
func (f *Fleet) ReadTemplate(ctx context.Context, template plan.Link) (*Template, error) {
	t, _, err := f.readTemplate(ctx, template)
	return t, err
}

func (f *Fleet) listTemplates(ctx context.Context, of plan.Link) (list gcp.Aggregated[*Template], spent cost, err error) {
	began := time.Now()
	templates, err := f.cloud.Templates(ctx, of.Project)
	for _, template := range templates.Items {
		if template.Properties != nil {
			template.Properties.Metadata = nil // it may hold long scripts
		}
		list.Items = append(list.Items, &Template{InstanceTemplate: template, Link: plan.LinkOf(template.GetSelfLink()), ReadAt: began})
	}
	slices.SortFunc(list.Items, func(a, b *Template) int { return byName(a.Link, b.Link) })
	list.Unreachable = templates.Unreachable
	return list, cost{pages: pages(len(list.Items))}, err
}

func (f *Fleet) readTemplate(ctx context.Context, link plan.Link) (*Template, cost, error) {
	began := time.Now()
	template, err := f.cloud.Template(ctx, link)
	return &Template{InstanceTemplate: template, Link: link, ReadAt: began}, cost{calls: 1}, err
}
