package plugin

// privateSockets is false because plugins listen on TCP here.
const privateSockets = false
