package(dependencies=["//:skills"])
