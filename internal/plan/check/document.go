package check

import "drover/internal/plan"

var documentRules = []Rule{refuse("required", (*checker).required, "", "Required fields.").firm()}

func (c *checker) required() {
	for _, path := range []string{"kind", "name", "project", "location"} {
		if !c.Has(path) {
			c.at(path, "A plan needs a %s.", path)
		}
	}
	if c.Kind != plan.KindNodePool && c.Instance == nil && c.Group.GetInstanceTemplate() == "" {
		c.at("instance", "Describe the VMs in an instance section.")
	}
}
