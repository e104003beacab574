package(scripts="scripts")
