package(scripts="scripts", dependencies=["//:grammars"])
