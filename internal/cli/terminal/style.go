package terminal

// Style colours text if it is true. It does not clean the text.
type Style bool

func (s Style) wrap(code, text string) string {
	if !s || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold is for headings and addresses.
func (s Style) Bold(text string) string { return s.wrap("1", text) }

// Faint is for what matters least.
func (s Style) Faint(text string) string { return s.wrap("90", text) }

// Underline is for the part of a source line that is at fault.
func (s Style) Underline(text string) string { return s.wrap("4", text) }

// Red is for errors and deletes.
func (s Style) Red(text string) string { return s.wrap("31", text) }

// Green is for success and creates.
func (s Style) Green(text string) string { return s.wrap("32", text) }

// Yellow is for warnings and updates.
func (s Style) Yellow(text string) string { return s.wrap("33", text) }

// Cyan is for reads.
func (s Style) Cyan(text string) string { return s.wrap("36", text) }
