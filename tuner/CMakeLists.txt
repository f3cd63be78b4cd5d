kiln_layer(tuner EXCEPT worker/server USES jit)

kiln_program(kiln-worker FOLDER worker/server FRONT worker/server/main.cpp LINKS kiln_tuner)
