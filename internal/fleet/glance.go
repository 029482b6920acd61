package fleet

// LastOverview returns the Overview as it stands. It does not count as somebody looking, so the watcher keeps its pace.
func (f *Fleet) LastOverview() *Overview {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.survey()
}
