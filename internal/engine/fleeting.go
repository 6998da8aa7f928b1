package engine

// Fleeting begins the once key of a message for Host.Show that holds an ephemeral value.
// It goes to the command that follows the run, and is not kept with the run's output.
const Fleeting = "fleeting "
