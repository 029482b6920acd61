package fleet

// Readiness counts the VMs that serve and those that should, of which there are at least as many as given. A group is
// ready when the two meet and no VM is on its way out.
func (g *Group) Readiness(atLeast int) (serving, wanted int, ready bool) {
	leaving := false
	for _, vm := range g.VMs {
		if vm.Serving() {
			serving++
		}
		leaving = leaving || vm.GetCurrentAction() == "DELETING"
	}
	wanted = max(atLeast, int(g.Manager.GetTargetSize()))
	return serving, wanted, serving >= wanted && !leaving
}
