package record

import "errors"

// Extract copies some dispatches, and only the pages that they need, to a new recording.
func (r *Reader) Extract(s Selection, path string, force bool) error {
	var w *writer
	var number []uint64
	err := r.each(s, func(d *Dispatch) (err error) {
		if err := d.affordable(); err != nil {
			return err
		}
		if w == nil { // so that a selection of nothing touches no file
			if w, err = create(path, force, r.Start); err != nil {
				return err
			}
		}
		for _, list := range d.lists() {
			var renumbered pageList
			for _, old := range list.all() {
				page, err := r.page(old)
				if err != nil {
					return err
				}
				number = w.pages(number[:0], page)
				renumbered.add(number[0])
			}
			*list = renumbered
		}
		return w.describe(kindDispatch, d)
	})
	if w == nil && err == nil {
		return errors.New("the recording holds no dispatch")
	} else if w == nil {
		return err
	}
	return errors.Join(err, w.close())
}
