package(dependencies=["//:grammars"])
