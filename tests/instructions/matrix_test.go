package instructions

func matrixReference(string) *reference    { return nil }
func minifloatReference(string) *reference { return nil }
func (r *rig) runScenarios()               {}
